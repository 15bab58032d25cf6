find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(hwy 1.0.3 CONFIG REQUIRED)
find_package(Boost 1.75 CONFIG REQUIRED)
find_package(HDF5 1.10.5 REQUIRED COMPONENTS C)
# libzip's own CMake package fails on Debian unless its programs are installed too.
find_path(ZIP_INCLUDE_DIR zip.h REQUIRED)
find_library(ZIP_LIBRARY zip REQUIRED)

# The slowest files come first, so that a parallel build ends evenly.
set(sources
    cpu/pool/sweep.cpp
    cpu/product.cpp
    cpu/pool/walk.cpp
    cpu/pool/walk_back.cpp
    cpu/pool/pixels.cpp
    api/c_api.cpp
    api/c_boundary.cpp
    api/c_derivatives.cpp
    api/c_devices.cpp
    api/c_parameters.cpp
    api/c_pooling.cpp
    api/c_ranks.cpp
    api/c_training.cpp
    api/derivatives.cpp
    api/devices.cpp
    api/expressions.cpp
    api/files.cpp
    api/handles.cpp
    api/layer_graph.cpp
    api/layers.cpp
    api/network.cpp
    api/operator_layers.cpp
    api/outline.cpp
    api/parameters.cpp
    api/pooling.cpp
    api/sequence_layers.cpp
    api/training.cpp
    base/array.cpp
    base/attributes.cpp
    base/cells.cpp
    base/data_type.cpp
    base/error.cpp
    base/float_mode.cpp
    base/memory.cpp
    base/messages.cpp
    base/runs.cpp
    base/shape.cpp
    base/team.cpp
    base/window.cpp
    cpu/activation.cpp
    cpu/convert.cpp
    cpu/convolution.cpp
    cpu/dense.cpp
    cpu/depthwise.cpp
    cpu/elementwise.cpp
    cpu/indexing.cpp
    cpu/maximum.cpp
    cpu/narrow.cpp
    cpu/noise.cpp
    cpu/pool/chunked.cpp
    cpu/pool/direct.cpp
    cpu/pool/gathering.cpp
    cpu/pool/global.cpp
    cpu/pool/pixelwise.cpp
    cpu/pool/placing.cpp
    cpu/pool/pool.cpp
    cpu/pool/scatter.cpp
    cpu/pool/smooth.cpp
    cpu/pool/smoothing.cpp
    cpu/pool/stage.cpp
    cpu/pool/staged.cpp
    cpu/pool/terms.cpp
    cpu/pool/turned.cpp
    cpu/pool/two_stage.cpp
    cpu/pool/walking.cpp
    cpu/rearrange.cpp
    cpu/reduce.cpp
    cpu/softmax.cpp
    cpu/sparse_rows.cpp
    cpu/winograd.cpp
    cpu/winograd_tile.cpp
    cpu/transfer.cpp
    gpu/backend.cpp
    gpu/context.cpp
    gpu/devices.cpp
    gpu/dialect.cpp
    gpu/disk_cache.cpp
    gpu/elements/conversion.cpp
    gpu/elements/convert.cpp
    gpu/elements/elementwise.cpp
    gpu/elements/formula.cpp
    gpu/elements/indexing.cpp
    gpu/elements/lanes.cpp
    gpu/elements/loops.cpp
    gpu/elements/noise.cpp
    gpu/elements/shaping.cpp
    gpu/elements/softmax.cpp
    gpu/elements/sum.cpp
    gpu/epilogue.cpp
    gpu/fusion.cpp
    gpu/loader.cpp
    gpu/pool/cells.cpp
    gpu/pool/job.cpp
    gpu/pool/lone.cpp
    gpu/pool/lowerings.cpp
    gpu/pool/prelude.cpp
    gpu/pool/scatter.cpp
    gpu/pool/tiles.cpp
    gpu/pool/tiling.cpp
    gpu/pool/windows.cpp
    gpu/product/delegation.cpp
    gpu/product/direct.cpp
    gpu/product/launcher.cpp
    gpu/product/lower.cpp
    gpu/product/product.cpp
    gpu/product/tiled.cpp
    gpu/product/tiling.cpp
    gpu/source.cpp
    gpu/step.cpp
    graph/builder.cpp
    io/array_files.cpp
    io/checkpoint.cpp
    io/checkpoint_arrays.cpp
    io/checkpoint_training.cpp
    io/dataset.cpp
    io/dataset_coding.cpp
    io/dataset_netcdf.cpp
    io/dataset_storage.cpp
    io/dataset_virtual.cpp
    io/files.cpp
    io/formats.cpp
    io/hdf5.cpp
    io/hdf5_calls.cpp
    io/hdf5_writing.cpp
    io/json.cpp
    io/keras_activations.cpp
    io/keras_arrays.cpp
    io/keras_config.cpp
    io/keras_emitter.cpp
    io/keras_file.cpp
    io/keras_import.cpp
    io/keras_operations.cpp
    io/keras_pairing.cpp
    io/keras_shaping.cpp
    io/keras_weighted.cpp
    io/model_file.cpp
    io/npy.cpp
    io/onnx_export.cpp
    io/onnx_export_pooling.cpp
    io/onnx_export_sequences.cpp
    io/onnx_import.cpp
    io/onnx_proto.cpp
    io/onnx_quantization.cpp
    io/onnx_upgrade.cpp
    io/onnx_weights.cpp
    io/onnx_writer.cpp
    io/protobuf.cpp
    io/table.cpp
    io/table_cells.cpp
    io/zip.cpp
    nn/activation_layers.cpp
    nn/activations.cpp
    nn/architecture.cpp
    nn/arithmetic_layers.cpp
    nn/assembly.cpp
    nn/batches.cpp
    nn/checker.cpp
    nn/derivative_plans.cpp
    nn/evaluator.cpp
    nn/expression_layers.cpp
    nn/formula.cpp
    nn/formula_recipe.cpp
    nn/graph_layers.cpp
    nn/graph_parts.cpp
    nn/indexing_layers.cpp
    nn/initializers.cpp
    nn/layer_context.cpp
    nn/layer_kind.cpp
    nn/linear_layers.cpp
    nn/model.cpp
    nn/model_derivatives.cpp
    nn/model_edits.cpp
    nn/normalizing_layers.cpp
    nn/operator_layers.cpp
    nn/pooling_attributes.cpp
    nn/pooling_layers.cpp
    nn/quantizing_layers.cpp
    nn/recurrent_layers.cpp
    nn/reducing_layers.cpp
    nn/resizing_layers.cpp
    nn/sequence_layers.cpp
    nn/shaping_layers.cpp
    nn/spatial_layers.cpp
    nn/specialization.cpp
    nn/outline.cpp
    nn/summary.cpp
    nn/training_layers.cpp
    nn/weight_names.cpp
    nn/window_attributes.cpp
    nn/wiring.cpp
    ops/convolution.cpp
    ops/elementwise.cpp
    ops/indexing.cpp
    ops/matmul.cpp
    ops/pooling.cpp
    ops/shaping.cpp
    ops/softmax.cpp
    ops/training.cpp
    runtime/backend.cpp
    runtime/cpu/backend.cpp
    runtime/cpu/convolution.cpp
    runtime/cpu/elementwise.cpp
    runtime/cpu/indexing.cpp
    runtime/cpu/matmul.cpp
    runtime/cpu/pooling.cpp
    runtime/cpu/shaping.cpp
    runtime/cpu/training.cpp
    runtime/device.cpp
    runtime/device_runner.cpp
    runtime/executable.cpp
    runtime/host_pool.cpp
    runtime/lone_pool.cpp
    runtime/mirror.cpp
    runtime/parted_sum.cpp
    runtime/plan.cpp
    train/adapt.cpp
    train/batch.cpp
    train/examples.cpp
    train/feeds.cpp
    train/fit.cpp
    train/goal.cpp
    train/inverse.cpp
    train/lbfgs.cpp
    train/line_search.cpp
    train/loss.cpp
    train/metrics.cpp
    train/optimizer.cpp
    train/objective.cpp
    train/order.cpp
    train/pacer.cpp
    train/ranks.cpp
    train/reader.cpp
    train/reporter.cpp
    train/steps.cpp
    train/schedule.cpp
    train/settings.cpp
    train/trainer.cpp
    train/updater.cpp
    train/vectors.cpp
    transform/differentiate.cpp
    transform/fold.cpp
    transform/fuse.cpp
    transform/layouts.cpp
    transform/pool_early.cpp
)

# Optimising these with every access instrumented takes many minutes.
if(NEURTRAN_SANITIZE)
  set_source_files_properties(cpu/pool/walk.cpp cpu/pool/walk_back.cpp cpu/pool/pixels.cpp
                              PROPERTIES COMPILE_OPTIONS "-O0;-fno-sanitize-address-use-after-scope")
endif()

# The tests link these objects, to reach what the shared library hides.
add_library(neurtran_core OBJECT ${sources})
join_sources(neurtran_core cpu)  # Highway includes each kernel file again.
includes_boost_json(io/json.cpp)
target_include_directories(neurtran_core PUBLIC ${PROJECT_SOURCE_DIR}/include ${CMAKE_CURRENT_SOURCE_DIR})
target_include_directories(neurtran_core SYSTEM PRIVATE ${ZIP_INCLUDE_DIR})
target_link_libraries(neurtran_core PUBLIC OpenMP::OpenMP_CXX hwy::hwy Boost::headers HDF5::HDF5 ${ZIP_LIBRARY} ${CMAKE_DL_LIBS})
set_target_properties(neurtran_core PROPERTIES CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)

# Kernels are built for the baseline and for these instruction sets, and chosen at run time. Highway's other sets
# add nothing for float32 and float64, or have vectors of unknown length, which cannot form register tiles.
target_compile_definitions(
  neurtran_core
  PUBLIC "HWY_DISABLED_TARGETS=(~(HWY_AVX3|HWY_AVX2|HWY_SSE4|HWY_NEON|HWY_EMU128|HWY_SCALAR|HWY_BASELINE_TARGETS))")

add_library(neurtran SHARED $<TARGET_OBJECTS:neurtran_core>)
add_library(neurtran::neurtran ALIAS neurtran)
target_link_libraries(neurtran PRIVATE OpenMP::OpenMP_CXX hwy::hwy HDF5::HDF5 ${ZIP_LIBRARY} ${CMAKE_DL_LIBS})
target_include_directories(neurtran PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                           $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
# A project in C or Fortran alone has no C++ compiler to ask about its standard.
target_compile_features(neurtran INTERFACE $<$<BOOL:$<CXX_COMPILER_ID>>:cxx_std_20>)
if(NOT SKBUILD)  # A wheel cannot hold the links that versions bring.
  set_target_properties(neurtran PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
endif()

add_subdirectory(gpu)
add_dependencies(neurtran neurtran_plugins)
set_source_files_properties(gpu/loader.cpp PROPERTIES COMPILE_DEFINITIONS NEURTRAN_PLUGIN_VERSION="${PROJECT_VERSION}")
