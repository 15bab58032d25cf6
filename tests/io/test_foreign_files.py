"""Files that users take for models, and models that do not start as most do."""

import gzip
import pickle
import zipfile
from pathlib import Path

import h5py
import numpy as np
import onnx
import pytest
from binding import FILE_ERROR, Error, Network, describe, refusal
from google.protobuf import json_format, text_format

DATA = Path(__file__).parents[1] / "data"
MODEL = onnx.load(str(DATA / "torch_cnn_script.onnx"))
TORCH_MAGIC_NUMBER = 0x1950A86A20F9469CFC6C


@pytest.mark.parametrize(
    ("contents", "kind", "advice"),
    [
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n", "Git LFS pointer", "git lfs pull"),
        (b"/annex/objects/SHA256E-s9--0.onnx\n", "git-annex pointer", "git annex get"),
        (json_format.MessageToJson(MODEL).encode(), "ONNX in JSON form", "onnx.save"),
        (json_format.MessageToJson(MODEL, preserving_proto_field_name=True).encode(), "ONNX in JSON form", "onnx.save"),
        (text_format.MessageToBytes(MODEL), "ONNX in text form", "onnx.save"),
        (b'<\n  ir_version: 8,\n  opset_import: ["" : 17]\n>\n', "ONNX in text form", "onnx.save"),
        (pickle.dumps(TORCH_MAGIC_NUMBER, protocol=2), "torch.save", "load_weights"),
        (b"\x02\0\0\0\0\0\0\0{}", "safetensors", "load_weights"),
        (pickle.dumps({"weights": [1.0]}, protocol=4), "Python pickle", "export"),
        (gzip.compress(MODEL.SerializeToString()), "gzip", "unpack"),
        (b"\x1c\0\0\0TFL3" + bytes(40), "TensorFlow Lite", "tf2onnx"),
        (b"CDF\x01" + bytes(28), "NetCDF", ".onnx"),
        (b"CDF\x02" + bytes(28), "NetCDF", ".onnx"),
        (b"2024,1.5\n2025,2.5\n", "starts with '2024,1.5", "Keras"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_of_another_kind_is_named(contents, kind, advice, tmp_path):
    (tmp_path / "model").write_bytes(contents)
    message = refusal(tmp_path / "model", FILE_ERROR).replace(str(tmp_path), "")
    assert kind in message and advice in message


@pytest.mark.parametrize(
    ("names", "kind", "advice"),
    [
        (["m/data.pkl", "m/data/0", "m/version"], "torch.save", "load_weights"),
        (["w.npy"], "NumPy", "load_weights"),
        (["model.onnx"], "nor a .keras file", "unpack"),
    ],
)
def test_an_archive_of_another_kind_is_named(names, kind, advice, tmp_path):
    with zipfile.ZipFile(tmp_path / "model.pt", "w") as archive:
        for name in names:
            archive.writestr(name, "x")
    message = refusal(tmp_path / "model.pt", FILE_ERROR)
    assert kind in message and advice in message


def test_a_saved_model_is_named(tmp_path):
    assert "it is a folder" in refusal(tmp_path, FILE_ERROR)
    (tmp_path / "saved_model.pb").write_bytes(b"\x08\x01\x12\x00")
    for path in (tmp_path, tmp_path / "saved_model.pb"):
        assert "TensorFlow SavedModel" in refusal(path, FILE_ERROR)


def test_netcdf_in_hdf5_is_named(tmp_path):
    with h5py.File(tmp_path / "data.nc", "w") as file:
        file.attrs["_NCProperties"] = np.bytes_("version=2,netcdf=4.9.0,hdf5=1.10.8")
    assert "it is a NetCDF file" in refusal(tmp_path / "data.nc", FILE_ERROR)


@pytest.mark.parametrize("size", [512, 4096])
def test_hdf5_may_follow_a_user_block(size, tmp_path):
    with h5py.File(tmp_path / "model.h5", "w", userblock_size=size) as file:
        file.create_group("layers/0").attrs.update(op_type="Input", shape=[2])
        file.create_group("layers/1").attrs.update(op_type="MatMul")
        file["layers/1/B"] = [[2.0], [3.0]]
    with (tmp_path / "model.h5").open("r+b") as file:
        file.write(b"\x08 notes")
    assert Network(tmp_path / "model.h5").predict(np.array([[1.0, 10.0]])).tolist() == [[32.0]]


def test_the_fields_of_an_onnx_file_may_come_in_any_order(tmp_path):
    rest = onnx.ModelProto(ir_version=MODEL.ir_version, opset_import=MODEL.opset_import)
    (tmp_path / "model.onnx").write_bytes(
        onnx.ModelProto(graph=MODEL.graph).SerializeToString() + rest.SerializeToString()
    )
    x = np.load(DATA / "torch_cnn.npz")["x"]
    np.testing.assert_array_equal(
        Network(tmp_path / "model.onnx").predict(x), Network(DATA / "torch_cnn_script.onnx").predict(x)
    )


def test_only_keras_files_give_weights():
    with pytest.raises(Error, match="open it with load"):
        Network([describe("Input", shape=[2])]).load_weights(DATA / "torch_cnn_script.onnx")
