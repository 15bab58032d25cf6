# ./run docs builds the manual as a site, from the Markdown that the repository shows.
site_name: neurtran
site_description: Neural networks for Fortran scientific codes
site_dir: build/site
use_directory_urls: false
hooks: [tools/site_hooks.py]
watch: [README.md, CHANGELOG.md, CONTRIBUTING.md]

theme:
  name: material
  font: false
  icon: { logo: material/grid }
  features: [content.code.copy, navigation.footer, navigation.sections, search.highlight, toc.follow]
  palette: { primary: blue grey, accent: deep orange }
extra_css: [site.css]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences:
      custom_fences:
        - { name: mermaid, class: mermaid, format: !!python/name:pymdownx.superfences.fence_code_format '' }
  - toc: { permalink: true }

validation:
  omitted_files: warn
  anchors: warn

nav:
  - Overview: index.md
  - Start:
      - install.md
      - tutorial.md
      - arrays.md
      - troubleshooting.md
      - support.md
  - Tasks:
      - Run a PyTorch model: pytorch.md
      - Call it from a simulation: coupling.md
      - Train from NetCDF files: parameterisation.md
      - Get an adjoint: derivatives.md
      - Run on a GPU: gpu.md
      - Train over MPI: mpi.md
      - Split a field over ranks: split_fields.md
      - Move from FTorch: migrating.md
      - Write plain Fortran: source.md
  - Building networks:
      - layers.md
      - graphs.md
      - sequences.md
      - pooling.md
      - expressions.md
      - graph_networks.md
      - operators.md
  - Training:
      - training.md
      - optimizers.md
      - datasets.md
      - parameters.md
  - Files:
      - onnx.md
      - keras.md
      - weights.md
      - checkpoints.md
      - trust.md
  - Languages:
      - fortran.md
      - cpp.md
      - python.md
      - program.md
      - hosting.md
  - Reference:
      - Fortran: reference/fortran.md
      - C++: reference/cpp.md
      - C: reference/c.md
      - Python: reference/python.md
      - Commands: reference/program.md
      - Layers: layer_reference.md
      - onnx_operators.md
  - Speed:
      - performance.md
      - gpu_performance.md
      - pooling_rows.md
      - pooling_random_rows.md
  - Project:
      - changelog.md
      - contributing.md
      - architecture.md
      - extending.md
