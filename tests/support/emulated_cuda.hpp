// A CUDA device with tensor cores that is really the CPU, for the kernels that OpenCL cannot run.
#pragma once

#include <dlfcn.h>
#include <gtest/gtest.h>

#include <bit>
#include <cstring>
#include <fstream>
#include <sstream>

#include "gpu/context.hpp"
#include "gpu/vendor.hpp"
#include "support/harness.hpp"

namespace neurtran::test {

/// The C++ compiler turns each kernel into a shared library. The library of products takes only bfloat16.
class EmulatedCuda final : public Driver, public Vendor {
 public:
  explicit EmulatedCuda(std::int64_t units, bool has_warp_groups)
      : traits_{.kind = DeviceKind::cuda,
                .model = "emulation",
                .compiler = NEURTRAN_CXX + prelude_,
                .units = units,
                .max_group_size = 1024,
                .shared_bytes = 48 << 10,
                .memory_bytes = 8L << 30,
                .max_allocation = 8L << 30,
                .room_bytes = 227 << 10,
                .has_bfloat16_cores = true,
                .has_warp_groups = has_warp_groups} {}

  [[nodiscard]] const Traits& traits() const override { return traits_; }
  void enter(std::optional<void*> /*stream*/) override {}
  void leave() noexcept override {}
  void* allocate(std::int64_t bytes) override { return std::memset(operator new(bytes, alignment), -1, bytes); }
  void release(void* address) noexcept override { operator delete(address, alignment); }
  void* borrow(void* handle, Range /*bytes*/) override { return handle; }
  void give_back(void* /*address*/) noexcept override {}
  void upload(const void* from, void* to, std::int64_t bytes) override { copy(from, to, bytes); }
  void download(const void* from, void* to, std::int64_t bytes) override { copy(from, to, bytes); }
  void copy(const void* from, void* to, std::int64_t bytes) override {
    if (bytes > 0) std::memmove(to, from, bytes);
  }
  void clear(void* to, std::int64_t bytes) override { std::fill_n(static_cast<char*>(to), bytes, 0); }
  void wait() override {}
  std::unique_ptr<Handle> record(const std::function<void()>& /*enqueue*/) override { return nullptr; }
  void replay(const Handle& /*recording*/) override {}
  Vendor* vendor() override { return this; }

  std::string compile(const std::string& source) override {
    const TemporaryFolder folder;
    const std::string text =
        replaced(source, "extern __shared__ uint4 name[]", "uint4* const name = (uint4*)emulation::room");
    std::ofstream(folder.path / "kernel.cpp")
        << prelude_ << text
        << "extern \"C\" void launch(long groups, long size, long room, const long* arguments) {\n"
           "emulation::launch(run, groups, size, room, arguments);\n}\n";
    const std::string command =
        "cd '" + folder.path.string() +
        "' && '" NEURTRAN_CXX
        "' -std=c++17 -w -shared -fPIC -fvisibility-inlines-hidden kernel.cpp -o kernel.so 2> log";
    // NOLINTNEXTLINE(bugprone-command-processor,cert-env33-c,concurrency-mt-unsafe)
    if (std::system(command.c_str()) != 0) throw std::runtime_error(contents(folder.path / "log"));
    return contents(folder.path / "kernel.so");
  }

  std::unique_ptr<Handle> load(const std::string& binary) override { return std::make_unique<Kernel>(binary); }

  void launch(const Handle& kernel, Grid grid, std::span<void* const> addresses,
              std::span<const std::int64_t> numbers) override {
    std::vector<std::int64_t> arguments;
    for (void* const address : addresses) arguments.push_back(std::bit_cast<std::int64_t>(address));
    arguments.insert(arguments.end(), numbers.begin(), numbers.end());
    using Launch = void (*)(std::int64_t, std::int64_t, std::int64_t, const std::int64_t*);
    reinterpret_cast<Launch>(dlsym(dynamic_cast<const Kernel&>(kernel).library, "launch"))(
        grid.groups, grid.group_size, grid.room_bytes, arguments.data());
  }

  bool convolve(const Convolution& /*convolution*/, const Arrays& /*arrays*/) override { return false; }

  bool multiply(const Matrices& matrices, const Arrays& arrays) override {
    if (!arrays.has_bfloat16_factors || matrices.batches != 1) return false;
    const auto [batches, rows, columns, terms, is_a_transposed, is_b_transposed] = matrices;
    const auto* const a = static_cast<const std::uint16_t*>(arrays.a);
    const auto* const b = static_cast<const std::uint16_t*>(arrays.b);
    const auto widened = [](std::uint32_t bits) { return std::bit_cast<float>(bits << 16U); };
    for (std::int64_t i = 0; i < rows; ++i) {
      for (std::int64_t j = 0; j < columns; ++j) {
        float sum = 0;
        for (std::int64_t k = 0; k < terms; ++k) {
          sum += widened(a[is_a_transposed ? k * rows + i : i * terms + k]) *
                 widened(b[is_b_transposed ? j * terms + k : k * columns + j]);
        }
        static_cast<float*>(arrays.c)[i * columns + j] = sum;
      }
    }
    ++library_products;
    return true;
  }

  int library_products = 0;

 private:
  struct Kernel final : Handle {
    explicit Kernel(const std::string& binary) {
      std::ofstream(folder.path / "kernel.so", std::ios::binary) << binary;
      library = dlopen((folder.path / "kernel.so").c_str(), RTLD_NOW);
      if (library == nullptr) throw std::runtime_error("cannot load an emulated kernel");
    }
    Kernel(const Kernel&) = delete;
    Kernel& operator=(const Kernel&) = delete;
    ~Kernel() override { dlclose(library); }

    TemporaryFolder folder;
    void* library;
  };

  static std::string contents(const std::filesystem::path& path) {
    return (std::ostringstream() << std::ifstream(path, std::ios::binary).rdbuf()).str();
  }

  static constexpr std::align_val_t alignment{256};

  std::string prelude_ = contents(NEURTRAN_CUDA_ON_CPU);
  Traits traits_;
};

}  // namespace neurtran::test
