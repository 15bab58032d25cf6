import pytest
from onnx_models import make_model


@pytest.fixture
def write(tmp_path):
    def save(*arguments, **options):
        model = arguments[0] if len(arguments) == 1 else make_model(*arguments, **options)
        (tmp_path / "model.onnx").write_bytes(model.SerializeToString())
        return tmp_path / "model.onnx"

    return save
