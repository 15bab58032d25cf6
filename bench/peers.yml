# The libraries that ./run bench measures against. None is a dependency of neurtran.
channels: [conda-forge]
dependencies:
  - onednn>=3.13=omp*
  - pytorch-cpu>=2.14
  - numpy
  - pip
  - pip: [onnx, onnxruntime, onnxscript]
