file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *_test.cpp)
list(FILTER sources EXCLUDE REGEX "^(cuda|opencl)_host_test")
add_executable(device_tests pooling_cases.cpp ${sources})
target_link_libraries(device_tests PRIVATE operator_rows own_device test_support neurtran_core)

add_library(other_plugin MODULE other_plugin.cpp)
target_include_directories(other_plugin PRIVATE ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
add_dependencies(device_tests other_plugin)
target_compile_definitions(device_tests PRIVATE NEURTRAN_OTHER_PLUGIN="$<TARGET_FILE:other_plugin>" NEURTRAN_CXX="${CMAKE_CXX_COMPILER}"
                                                NEURTRAN_CUDA_ON_CPU="${PROJECT_SOURCE_DIR}/tests/support/cuda_on_cpu.hpp")

if(TARGET neurtran_opencl)
  target_sources(device_tests PRIVATE opencl_host_test.cpp)
  target_include_directories(device_tests SYSTEM PRIVATE ${OpenCL_INCLUDE_DIR})
  target_link_libraries(device_tests PRIVATE ${OpenCL_LIBRARY})
  target_compile_definitions(device_tests PRIVATE CL_TARGET_OPENCL_VERSION=120)
endif()
if(TARGET neurtran_cuda)
  target_sources(device_tests PRIVATE cuda_host_test.cpp)
  target_link_libraries(device_tests PRIVATE neurtran_nvrtc)
  target_compile_definitions(device_tests PRIVATE NEURTRAN_HAS_NVRTC)
endif()
join_sources(device_tests)
put_plugins_beside(device_tests)

# PoCL takes seconds to compile each case. So of these suites only a sample runs by default, with each kind of kernel,
# and the rest has the label "exhaustive".
set(long_suites *EveryOperatorOnADevice.* LinesOnADevice.* EachPoolingKernel.* *Products.* RandomDevicePoolings.* *FusedOnADevice.* *RandomRows.*
                VolumesInNdhwc.* *FusedInBfloat16.* *RandomBfloat16.*)
set(sample
    */tanh */select */permute_to_channels_last */sum_middle */sum_all */slice_middle */concatenate_last */gather_middle
    */scatter_max */matmul_batched */softmax_channels_last */max_pool_2d_overlapping_channels_first */unpool
    */average_pool_2d_channels_last */rms_pool_weighted_channels_last */dense_channels_last */convolution_1d_channels_last
    */real_fourier_last */top_k LinesOnADevice.IntegersAreScatteredWithinTheirSamples
    */depthwise_transposed Loop/*/forward EachPoolingKernel.*/0 EachPoolingKernel.*/2 VolumesInNdhwc.*/uint8
    */FusedOnADevice.*/odd_widths */FusedOnADevice.*/lstm */FusedOnADevice.*/attention_of_a_column
    */FusedInBfloat16.*/odd_widths */FusedInBfloat16.*/attention_of_a_column
    Products.WideConvolutionsAreRightWithPackedWeights Products.DepthwiseStripsAreRight */LayerNormalization_77
    Products.EmptySumsAreZero Products.ANaNReachesOnlyItsWindows)
list(JOIN long_suites : long_suites)
list(JOIN sample : sample)
discover(device_tests -${long_suites} OMP_WAIT_POLICY=passive)
discover(device_tests ${sample} OMP_WAIT_POLICY=passive)
discover(device_tests ${long_suites}-${sample} OMP_WAIT_POLICY=passive LABELS exhaustive)
