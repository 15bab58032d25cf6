# The frameworks that ./run test --peers compares with. None is a dependency of neurtran.
channels: [conda-forge]
dependencies:
  - python=3.13
  - pytorch-cpu>=2.10
  - torchvision
  - timm
  - pytest
  - pip
  - pip: [onnx, onnxruntime, onnxscript, tensorflow-cpu, keras, tf-keras, h5py, torch-geometric, "scikit-learn<1.10", skl2onnx]  # skl2onnx 1.20 needs that.
