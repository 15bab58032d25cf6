#include "nn/model/unsettled.hpp"

#include <algorithm>
#include <map>
#include <vector>

#include "base/attributes.hpp"
#include "nn/layers/table.hpp"

namespace neurtran {
namespace {

std::string_view explanation_of(std::string_view cause) {
  if (cause == unsettled::folded)
    return "Computed by the exporter, as from a mask, a constraint or a batch normalisation, which training would lose";
  if (cause == unsettled::merged) return "Equal to another array, so that the file hides whether the two are one";
  if (cause == unsettled::copied) return "Copies or parts of one parameter, which would train apart";
  if (cause == unsettled::dropped) return "Left out by the exporter, as a factor of 1 is, so they can only be frozen";
  if (cause == unsettled::gradient) return "With another gradient in PyTorch, as behind a hook or an autograd.Function";
  return "Either parameters or fixed data";
}

}  // namespace

void require_settled(const Architecture& architecture) {
  constexpr std::size_t most_listed = 100;
  std::map<std::string_view, std::vector<std::string_view>> names_by_cause;
  for (std::size_t i = 0; i < architecture.layers.size(); ++i) {
    if (const auto* constant = architecture.layer(i).as<layers::Constant>(); constant != nullptr && constant->unsettled)
      names_by_cause[explanation_of(*constant->unsettled)].push_back(architecture.name_of_layer(i));
  }
  if (names_by_cause.empty()) return;
  Text lists;
  for (const auto& [explanation, names] : names_by_cause) {
    lists << " " << explanation;
    for (std::size_t i = 0; i < std::min(names.size(), most_listed); ++i)
      lists << (i == 0 ? ": " : ", ") << Quoted{names[i]};
    if (names.size() > most_listed) lists << " and " << names.size() - most_listed << " more";
    lists << ".";
  }
  invalid("the model's file does not settle which arrays train. Call freeze or unfreeze ",
          "with the name of each, or with '", all_unsettled, "' for all that are left.", lists);
}

}  // namespace neurtran
