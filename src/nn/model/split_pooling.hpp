#pragma once

#include <string>
#include <utility>
#include <vector>

#include "base/shared_cache.hpp"
#include "neurtran/cells.hpp"
#include "neurtran/description.hpp"
#include "runtime/executable.hpp"
#include "split/decomposition.hpp"

namespace neurtran {

/// Poolings outside any network, on a split field. The arrays hold this rank's box, and the field's axes are the
/// pooling's. All the ranks call `forward` and `backward` together. It keeps the plans of the last few.
class SplitPoolings {
 public:
  static Extents output_extents(const Decomposition& decomposition, const Layer& layer, const ConstView& x);

  void forward(const Decomposition& decomposition, const Layer& layer, const ConstView& x, const View& y,
               const Cells& cells) const;

  /// `x` may be null for an average or a sum.
  void backward(const Decomposition& decomposition, const Layer& layer, const ConstView& dy, const View& dx,
                const ConstView* x, const Cells& cells) const;

 private:
  struct Request;
  struct Entry {
    Entry(std::string text, const Graph& graph, const Ports& ports)
        : signature(std::move(text)), executable(graph, ports, {.subdomains = true}) {}

    std::string signature;
    Executable executable;
  };

  /// `arrays` are the plan's inputs but for the weights, and then its output.
  void run(const Request& request, const Cells& cells, std::vector<ConstView> arrays) const;

  SharedCache<Entry, 8> plans_;
};

}  // namespace neurtran
