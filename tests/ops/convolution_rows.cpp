#include <utility>

#include "ops/operator_table.hpp"
#include "support/convolution_case.hpp"

namespace neurtran::test {

std::vector<Row> convolution_rows() {
  const std::vector<std::pair<std::string, ConvolutionCase>> cases{
      {"dense_groups", {{}, {}, 15, 57, 3}},
      {"groups", {{5, 7}, {{3, 1, 1, 1, 1}, {2, 2}}, 6, 38, 2}},
      {"groups_of_one_input", {{11}, {{3, 2, 1, 1, 1}}, 5, 10, 5}},
      {"groups_of_one_output", {{11}, {{3, 1, 2, 2, 1}}, 12, 4, 4}},
      {"depthwise", {{6, 11}, {{3, 1, 1, 1, 1}, {3, 1, 1, 1, 1}}, 19, 19, 19}},
      {"depthwise_3d", {{4, 5, 7}, {{2}, {3, 2, 1, 1, 1}, {2, 1, 3, 1, 0}}, 3, 3, 3}},
      {"doubling", {{6, 10}, {{2, 2}, {2, 2}}, 1, 21}},
      {"pointwise", {{3, 5}, {{}, {}}, 67, 22}},
      {"few_outputs", {{5, 8}, {{3, 1, 1, 1, 1}, {2, 1, 2}}, 35, 3}},
      {"few_outputs_in_groups", {{9}, {{3, 2, 1, 1, 1}}, 66, 4, 2}},
      {"winograd", {{11, 12}, {{3, 1, 1, 1, 1}, {3, 1, 1, 1, 1}}, 17, 16}},
      {"winograd_line", {{12}, {{3, 1, 1, 1, 1}}, 33, 32}},
      {"winograd_volume", {{3, 8, 7}, {{2, 1, 1, 1, 0}, {3, 1, 1, 1, 1}, {3, 1, 1, 1, 1}}, 16, 17}},
      {"many_outputs", {{3}, {{3, 1, 1, 1, 1}}, 17, 530}},
      {"negative_pads", {{13, 17}, {{3, 2, 1, -2, -1}, {2, 3, 2, -4, 1}}, 5, 7}},
      {"unread_cells", {{12}, {{2, 5, 1, 3, -4}}, 4, 6, 2}},
  };
  std::vector<Row> rows;
  for (auto [name, each] : cases) {
    for (const bool transposed : {false, true}) {
      each.transposed = transposed;
      each.fused = rows.size() % 3 != 0;
      rows.push_back({name + (transposed ? "_transposed" : "") + (each.fused ? "_bias_relu" : ""), each.shapes(),
                      [one = each](const Values& x) { return one.build(x); },
                      [one = each](const Tensors& x) { return one.expected(x); }});
    }
  }
  return rows;
}

}  // namespace neurtran::test
