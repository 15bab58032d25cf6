# The peers of ./run bench families. conda-forge's torchvision lags behind the PyTorch of peers.yml.
channels: [conda-forge]
dependencies:
  - python=3.13
  - pytorch-cpu>=2.10
  - torchvision
  - pip
  - pip: [onnx, onnxruntime, onnxscript, openvino]
