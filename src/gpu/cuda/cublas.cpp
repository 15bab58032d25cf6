#include "gpu/cuda/libraries.hpp"

#if __has_include(<cublas_api.h>)

#include <cublas_v2.h>

#include <algorithm>
#include <limits>

#include "gpu/cuda/library.hpp"

namespace neurtran::gpu::cuda {
namespace {

/// With a workspace of its own, cuBLAS allocates nothing in a call, and gives the same bits on any stream.
constexpr std::int64_t workspace_bytes = 32 << 20;

void require(cublasStatus_t status) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  refuse(status == CUBLAS_STATUS_ALLOC_FAILED ? Status::out_of_memory : Status::device_error,
         "cuBLAS has failed with the status " + std::to_string(status));
}

// The header overloads this one for C++.
using Gemm = cublasStatus_t(cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int, int, const void*,
                            const void*, cudaDataType, int, long long, const void*, cudaDataType, int, long long,
                            const void*, void*, cudaDataType, int, long long, int, cublasComputeType_t,
                            cublasGemmAlgo_t);

}  // namespace

Multiplier load_cublas(Driver& driver) {
  const Library library("cublas", CUBLAS_VER_MAJOR);
  if (!library) return {};
  void* const workspace = driver.allocate(workspace_bytes);
  cublasHandle_t handle = nullptr;
  const cublasStatus_t created = NEURTRAN_ENTRY(library, cublasCreate_v2)(&handle);
  if (created != CUBLAS_STATUS_SUCCESS) driver.release(workspace);
  require(created);

  return [=](const Vendor::Matrices& matrices, const Vendor::Arrays& arrays, CUstream stream) {
    const auto [batches, rows, columns, terms, is_a_transposed, is_b_transposed] = matrices;
    if (std::max({batches, rows, columns, terms}) > std::numeric_limits<int>::max()) return false;
    require(NEURTRAN_ENTRY(library, cublasSetStream_v2)(handle, stream));  // This forgets the workspace.
    require(NEURTRAN_ENTRY(library, cublasSetWorkspace_v2)(handle, workspace, workspace_bytes));
    const bool is_single = arrays.type == DataType::float32;
    const cudaDataType type = is_single ? CUDA_R_32F : CUDA_R_64F;
    const cudaDataType factor_type = arrays.has_bfloat16_factors ? CUDA_R_16BF : type;
    const cublasComputeType_t single = arrays.allows_tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F;
    const auto operation = [](bool is_transposed) { return is_transposed ? CUBLAS_OP_T : CUBLAS_OP_N; };
    const auto count = [](std::int64_t value) { return static_cast<int>(value); };
    const Factors factors(arrays.type);

    // Its matrices are column-major, so it computes the transpose: that of b times that of a.
    const cublasStatus_t status = library.entry<Gemm>("cublasGemmStridedBatchedEx")(
        handle, operation(is_b_transposed), operation(is_a_transposed), count(columns), count(rows), count(terms),
        factors.one, arrays.b, factor_type, count(is_b_transposed ? terms : columns), terms * columns, arrays.a,
        factor_type, count(is_a_transposed ? rows : terms), rows * terms, factors.zero, arrays.c, type, count(columns),
        rows * columns, count(batches), is_single ? single : CUBLAS_COMPUTE_64F, CUBLAS_GEMM_DEFAULT);
    if (status == CUBLAS_STATUS_NOT_SUPPORTED) return false;
    require(status);
    return true;
  };
}

}  // namespace neurtran::gpu::cuda

#else

neurtran::gpu::cuda::Multiplier neurtran::gpu::cuda::load_cublas(Driver& /*driver*/) { return {}; }

#endif
