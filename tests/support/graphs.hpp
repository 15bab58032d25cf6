// Running a graph on its own.
#pragma once

#include <cstdint>
#include <functional>
#include <numeric>
#include <optional>
#include <vector>

#include "base/array.hpp"
#include "graph/builder.hpp"
#include "runtime/executable.hpp"
#include "support/harness.hpp"

namespace neurtran::test {

inline Index extents_at(const Shape& shape, std::int64_t samples) {
  Index extents;
  for (const Extent extent : shape) extents.push_back(extent.at(with_samples(samples)));
  return extents;
}

inline void on_every_kernel(const std::function<void(DataType)>& body) {
  on_each_instruction_set([&] {
    for (const DataType type : real_types) {
      SCOPED_TRACE(type == DataType::float32 ? "float32" : "float64");
      body(type);
    }
  });
}

/// Each input and then each output is an argument of its own.
inline Ports separate_ports(const Graph& graph) {
  Ports ports;
  for (std::size_t i = 0; i < graph.inputs.size() + graph.outputs.size(); ++i) {
    (i < graph.inputs.size() ? ports.inputs : ports.outputs).push_back({i});
  }
  return ports;
}

inline Tensors run(const Graph& graph, const Tensors& inputs, std::int64_t samples, const Target& target = {},
                   const std::optional<Ports>& ports = {}) {
  std::vector<Buffer> buffers;
  for (std::size_t i = 0; i < inputs.size(); ++i) buffers.emplace_back(graph.types[graph.inputs[i]].type, inputs[i]);
  for (const ValueId id : graph.outputs)
    buffers.emplace_back(graph.types[id].type, extents_at(graph.types[id].shape, samples));
  std::vector<void*> arguments;
  std::vector<DeviceMemory> copies(buffers.size());
  const auto copy_of = [&](std::size_t i) {
    const View view = buffers[i].view();
    return target.device->here(
        View(copies[i].reserve(*target.device, reach_of(view).end), view.type(), view.extents()));
  };
  for (std::size_t i = 0; i < buffers.size(); ++i) {
    if (target.device != nullptr) target.device->transfer(buffers[i].view(), copy_of(i));
    arguments.push_back(target.device != nullptr ? copies[i].data() : buffers[i].view().mutable_data());
  }
  Memory workspace;
  Executable(graph, ports.value_or(separate_ports(graph)), target).run(arguments, samples, 0, workspace);
  for (std::size_t i = inputs.size(); target.device != nullptr && i < buffers.size(); ++i)
    target.device->transfer(copy_of(i), buffers[i].view());
  Tensors outputs;
  for (std::size_t i = inputs.size(); i < buffers.size(); ++i) outputs.push_back(buffers[i].tensor());
  return outputs;
}

}  // namespace neurtran::test
