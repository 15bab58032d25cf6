#include "gpu/kernel_writer.hpp"

#include <algorithm>
#include <optional>
#include <utility>

#include "base/data_type.hpp"

namespace neurtran::gpu {
namespace {

constexpr std::array number_names{"samples", "nodes", "edges", "steps", "all_steps", "first_sample"};

/// A source with either type for `usize`.
class Variants {
 public:
  Variants(Context& context, Source source, std::vector<Extent> counts)
      : context_(context), source_(std::move(source)), counts_(std::move(counts)) {}

  /// The device must be locked.
  const Program& at(const SymbolValues& symbols) {
    const auto fits = [&](Extent count) { return count.at(symbols) <= most_in_32_bits; };
    const bool is_short = !counts_.empty() && std::ranges::all_of(counts_, fits);
    std::optional<Program>& program = is_short ? short_ : long_;
    if (program) return *program;
    Source source = source_;
    source.head.insert(0, is_short ? "typedef u32 usize;\n" : "typedef u64 usize;\n");
    return program.emplace(context_, std::move(source));
  }

 private:
  Context& context_;
  Source source_;
  std::vector<Extent> counts_;
  std::optional<Program> short_;
  std::optional<Program> long_;
};

Source::Buffer pointer_to(std::string name, DataType type, bool is_written, KernelWriter::Access access) {
  return {std::move(name), access == KernelWriter::stored ? stored_type(type) : type, is_written,
          access == KernelWriter::wide, access == KernelWriter::probed};
}

}  // namespace

std::shared_ptr<const DeviceMemory> uploaded(Device& device, const void* data, std::int64_t bytes) {
  const auto memory = std::make_shared<DeviceMemory>();
  const Device::Lock lock(device);
  lock->upload(data, memory->reserve(device, bytes), bytes);
  return memory;
}

void require_type(DataType type, const Device& device) {
  if (type == DataType::float64 && !device.traits().has_float64)
    unsupported(device.name(), " (", device.traits().model, ") cannot compute in float64");
}

void KernelWriter::read(std::string name, ValueId buffer, Access access) {
  reads_.push_back(buffer);
  source.buffers.push_back(pointer_to(std::move(name), emitter_.type_of(buffer).type, false, access));
}

void KernelWriter::write(std::string name, ValueId buffer, Access access) {
  writes_.push_back(buffer);
  written_.push_back(pointer_to(std::move(name), emitter_.type_of(buffer).type, true, access));
}

void KernelWriter::add_table(std::string name, std::span<const std::int64_t> values) {
  table_names_.push_back({std::move(name), DataType::int64});
  tables_.push_back(uploaded(emitter_.context, values.data(), static_cast<std::int64_t>(values.size_bytes())));
}

void KernelWriter::emit(Groups groups, bool in_place) {
  Context& context = emitter_.context;
  source.buffers.insert(source.buffers.end(), written_.begin(), written_.end());
  source.buffers.insert(source.buffers.end(), table_names_.begin(), table_names_.end());
  if (may_fault_) source.buffers.push_back({"fault", DataType::int64, true});
  for (const Source::Buffer& buffer : source.buffers) require_type(buffer.type, context);
  source.numbers = {number_names.begin(), number_names.end()};
  source.has_distinct_buffers = source.has_distinct_buffers && !in_place;
  const Device::Lock lock(context);
  const auto variants = std::make_shared<Variants>(context, source, counts_);
  const auto addresses = std::make_shared<std::vector<void*>>();  // Its room serves every launch.
  addresses->reserve(source.buffers.size());
  const auto run = [&context, variants, addresses, groups = std::move(groups), count = reads_.size() + writes_.size(),
                    tables = tables_, fault = may_fault_ ? context.fault_cell() : nullptr](const Call& call) {
    const Device::Lock own_lock(context);
    addresses->assign(call.operands, call.operands + count);
    for (const auto& table : tables) addresses->push_back(table->data());
    if (fault != nullptr) addresses->push_back(fault);
    variants->at(call.symbols).launch(groups(call.symbols), *addresses, numbers_of(call));
  };
  emitter_.lowering.emit_wide({.run = run, .in_place = in_place, .may_fault = may_fault_, .key = key}, reads_, writes_);
}

void KernelWriter::emit(Extent items, bool in_place) {
  emit([items, size = source.group_size](const SymbolValues& symbols) { return ceil_divide(items.at(symbols), size); },
       in_place);
}

void KernelWriter::emit_chosen(const std::function<decltype(Kernel::run)(const Source&)>& make) {
  source.buffers.insert(source.buffers.end(), written_.begin(), written_.end());
  source.numbers = {number_names.begin(), number_names.end()};
  for (const Source::Buffer& buffer : source.buffers) require_type(buffer.type, emitter_.context);
  emitter_.lowering.emit_wide({make(source)}, reads_, writes_);
}

}  // namespace neurtran::gpu
