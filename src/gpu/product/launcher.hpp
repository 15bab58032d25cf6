#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>

#include "gpu/context.hpp"
#include "gpu/product/tiling.hpp"
#include "gpu/vendor.hpp"

namespace neurtran::gpu {

/// The same product by the vendor's libraries.
struct Delegation {
  /// Returns false if it leaves the work to the generated kernels. It may be empty.
  std::function<bool(Vendor& vendor, const SymbolValues& symbols, const void* a, const void* b, void* c)> attempt;

  /// If the libraries' result has another order than `c`, the product of which that is the only part.
  std::optional<Product> reordering;

  std::string result{};          // NOLINT(readability-redundant-member-init): the buffer that gets the sums.
  bool needs_finishing = false;  ///< They are not yet all that the loop stores.
};

/// Runs a product. It chooses the kernels for the samples of each call.
class Launcher {
 public:
  /// `source` is as kernels.hpp describes it, with the buffers in the order of a call's operands.
  Launcher(Context& context, Source source, Product product, Delegation delegation);

  void run(const Call& call);

 private:
  struct Variant {
    Program summing;
    std::optional<Program> joining;
  };

  bool delegate(Vendor& vendor, const Call& call);
  const Tiling& tiling_for(std::int64_t samples);
  const Variant& variant_for(const Tiling& tiling);
  void launch(const Program& program, std::int64_t groups, const Call& call) const;

  Context& context_;
  Source source_;
  Product product_;
  Delegation delegation_;
  std::map<std::int64_t, Tiling> tilings_;  ///< By `alike_samples`.
  std::map<Tiling, Variant> variants_;
  std::map<bool, std::pair<Program, std::int64_t>> finishing_;  ///< By `has_long_indices`, with a group's elements.
};

}  // namespace neurtran::gpu
