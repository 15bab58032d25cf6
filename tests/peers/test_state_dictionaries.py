"""`load_weights` on the files of `torch.save`, into the same layers built by hand."""

import numpy as np
import pytest
import torch
from torch import nn

import neurtran as nt


class Column(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.norm = nn.Conv1d(4, 4, 3, padding=1), nn.BatchNorm1d(4)
        self.lstm = nn.LSTM(4, 2, 2, batch_first=True, bidirectional=True)
        self.gru, self.rnn = nn.GRU(4, 4, batch_first=True), nn.RNN(4, 4, batch_first=True, bias=False)
        self.mix = nn.MultiheadAttention(4, 2, batch_first=True)
        self.head = nn.Sequential(nn.LayerNorm(4), nn.Linear(4, 4))

    def forward(self, x):
        x = self.norm(self.conv(x.transpose(1, 2))).transpose(1, 2)
        x = self.rnn(self.gru(self.lstm(x)[0])[0])[0]
        return self.head(self.mix(x, x, x)[0])


def by_hand():
    whole = {"return_sequences": True}
    return nt.Network(
        [
            nt.input((6, 4), layout="nhwc"),
            nt.conv1d(4, 3, padding=1, name="conv"),
            nt.batch_norm(name="norm"),
            *(nt.lstm(2, bidirectional=True, name=name, **whole) for name in ("lstm", "upper")),
            nt.gru(4, name="gru", **whole),
            nt.rnn(4, use_bias=False, name="rnn", **whole),
            nt.multi_head_attention(2, name="mix"),
            nt.layer_norm(name="head.0"),
            nt.dense(4, name="head.1"),
        ]
    )


@pytest.mark.parametrize(("is_zip", "dtype"), [(True, torch.float32), (False, torch.float16), (True, torch.bfloat16)])
def test_a_checkpoint_of_training_gives_the_results_of_pytorch(is_zip, dtype, tmp_path):
    torch.manual_seed(0)
    module, x = Column(), torch.randn(5, 6, 4)
    optimizer = torch.optim.Adam(module.parameters(), 0.3)
    module(x).square().sum().backward()
    optimizer.step()
    state = nn.DataParallel(module.to(dtype)).state_dict()
    saved = {"epoch": 3, "model_state_dict": state, "optimizer_state_dict": optimizer.state_dict(), "loss": x.sum()}
    torch.save(saved, tmp_path / "state.pt", _use_new_zipfile_serialization=is_zip)
    net = by_hand()
    net.load_weights(tmp_path / "state.pt", names="upper.*_l0*=lstm.*_l1*")
    np.testing.assert_allclose(net(x.numpy()), module.float().eval()(x).detach(), atol=1e-5)
