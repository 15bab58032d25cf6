#include "runtime/binding.hpp"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <utility>

#include "base/data_type.hpp"
#include "cpu/transfer.hpp"

namespace neurtran {

Binding::Binding(std::span<const ArrayArgument> arguments, std::span<const ConstView> arrays, std::size_t inputs,
                 Device* device, const SymbolValues& most)
    : arguments_(arguments),
      arrays_(arrays),
      inputs_(inputs),
      device_(device),
      one_row_(with_samples(1, most[index_of(Symbol::length)])) {
  for (std::size_t i = 0; i < arrays.size(); ++i) {
    const ConstView& array = arrays[i];
    // Ids may count from an origin, and an output may be the very array of an input.
    const bool is_usable = array.type() == arguments[i].type && array.is_dense() && array.data() != nullptr &&
                           (array.device() == DeviceKind::host) == (device == nullptr) &&
                           (i < inputs ? array.origin() == 0
                                       : std::ranges::count(arrays.first(inputs), array.data(), &ConstView::data) == 0);
    offsets_.push_back(is_usable ? -1 : std::exchange(room_bytes_, room_bytes_ + room_for(arguments[i], most)));
    counts_samples_ = counts_samples_ || arguments[i].bytes.has_rows();
  }
}

std::int64_t Binding::room_for(const ArrayArgument& argument, const SymbolValues& most) {
  return round_up(std::max<std::int64_t>(1, argument.bytes.at(most)), device_alignment);
}

void Binding::copy_part(std::size_t i, std::optional<Range> rows, std::byte* room) const {
  const ConstView part = rows ? rows_of(arrays_[i], is_shared(i) ? Range{0, 1} : *rows) : arrays_[i];
  if (part.size() == 0) return;
  const View stand_in(room + offsets_[i], arguments_[i].type, part.extents());
  if (device_ != nullptr) {
    i < inputs_ ? device_->transfer(part, device_->here(stand_in), arrays_[i].origin())
                : device_->transfer(device_->here(stand_in), writable(part));
  } else if (i < inputs_) {
    cpu::transfer(part, stand_in);
    if (arrays_[i].origin() != 0) cpu::count_from_zero(stand_in, arrays_[i].origin());
  } else {
    cpu::transfer(stand_in, writable(part));
  }
}

void Binding::bind(std::optional<Range> rows, std::byte* room, void** addresses) const {
  for (std::size_t i = 0; i < arrays_.size(); ++i) {
    if (offsets_[i] < 0) {
      const std::int64_t skipped = rows && !is_shared(i) ? rows->begin : 0;
      addresses[i] = advance(const_cast<void*>(arrays_[i].data()), skipped, arguments_[i].bytes.at(one_row_));
      continue;
    }
    addresses[i] = room + offsets_[i];
    if (i < inputs_) copy_part(i, rows, room);
  }
}

void Binding::deliver(std::optional<Range> rows, std::byte* room) const {
  for (std::size_t i = inputs_; i < arrays_.size(); ++i) {
    if (offsets_[i] >= 0 && arrays_[i].data() != nullptr) copy_part(i, rows, room);
  }
}

}  // namespace neurtran
