# The tool of ./run conda.
channels: [conda-forge]
dependencies:
  - rattler-build
