# The oldest C++ library on which the wheel must run. What the code needs beyond that is linked statically.
channels: [conda-forge]
dependencies:
  - libstdcxx-ng=7
