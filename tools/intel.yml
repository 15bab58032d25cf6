# The compiler for ./run ports intel.
channels: [conda-forge]
dependencies:
  - ifx_impl_linux-64
