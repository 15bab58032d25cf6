#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string_view>
#include <type_traits>

#include "neurtran/export.h"

namespace neurtran {

/// An array can have at most this many axes.
inline constexpr std::size_t max_rank = 8;

/// Identifies an element type. C++20 has no types for float16 and bfloat16, so their views name the `DataType`.
enum class DataType : std::int32_t {
  float32 = 1,
  float64 = 2,
  int32 = 3,
  int64 = 4,
  uint8 = 5,
  int8 = 6,
  float16 = 7,
  bfloat16 = 8,
};

/// Says in whose memory an array lies.
enum class DeviceKind : std::int32_t { host = 0, cuda = 1, opencl = 2 };

/// Returns the `DataType` of the C++ type `T`.
template <class T>
constexpr DataType data_type_of() {
  if constexpr (std::is_same_v<T, float>) {
    return DataType::float32;
  } else if constexpr (std::is_same_v<T, double>) {
    return DataType::float64;
  } else if constexpr (std::is_same_v<T, std::uint8_t> || std::is_same_v<T, bool>) {
    return DataType::uint8;
  } else if constexpr (std::is_same_v<T, std::int8_t>) {
    return DataType::int8;
  } else {
    static_assert(std::is_integral_v<T> && std::is_signed_v<T> && sizeof(T) >= 4, "no such element type");
    return sizeof(T) == 4 ? DataType::int32 : DataType::int64;
  }
}

/// Refers to an array that the caller owns and neurtran reads. Axes are in row-major order.
class NEURTRAN_API ConstView {
 public:
  /// Holds extents or strides.
  using Integers = std::span<const std::int64_t>;

  /// Makes a view of `data`. `strides` count elements; leave them out for a dense row-major array.
  ConstView(const void* data, DataType type, Integers extents, Integers strides = {});

  /// Makes a view of a dense row-major array of `T`.
  template <class T>
  ConstView(const T* data, Integers extents) : ConstView(data, data_type_of<T>(), extents) {}

  /// Makes a view of a dense row-major array of `T`, with extents such as `{32, 40}`.
  template <class T>
  ConstView(const T* data, std::initializer_list<std::int64_t> extents) : ConstView(data, data_type_of<T>(), extents) {}

  /// Return the address, the element type, the extents and the strides, which count elements.
  [[nodiscard]] const void* data() const { return data_; }
  [[nodiscard]] DataType type() const { return type_; }
  [[nodiscard]] Integers extents() const { return {extents_.data(), rank_}; }
  [[nodiscard]] Integers strides() const { return {strides_.data(), rank_}; }

  /// Returns the number of elements.
  [[nodiscard]] std::int64_t size() const { return size_; }

  /// Returns whether the elements lie in row-major order with no gaps.
  [[nodiscard]] bool is_dense() const { return dense_; }

  /// Get and set the number that the class labels, ids or pooling indices in this array count from, by default 0.
  [[nodiscard]] std::int64_t origin() const { return origin_; }
  void set_origin(std::int64_t origin) { origin_ = origin; }

  /// Get and set whether the batch axis is the last axis of this array. If so, the array must have a batch axis.
  [[nodiscard]] bool has_samples_last() const { return samples_last_; }
  void set_samples_last(bool on = true) { samples_last_ = on; }

  /// Get and set the name of the input or output that this array is for. An empty name matches by position. The caller
  /// owns the text.
  [[nodiscard]] std::string_view name() const { return name_; }
  void set_name(std::string_view name) { name_ = name; }

  /// Get and set where the array lies. On a device, `data` is a CUDA pointer or a `cl_mem`, and the work on it goes
  /// into `stream`: a `cudaStream_t`, which may be null, or a `cl_command_queue`. A call may then return before that
  /// work has ended.
  [[nodiscard]] DeviceKind device() const { return device_; }
  [[nodiscard]] void* stream() const { return stream_; }
  void set_device(DeviceKind device, void* stream = nullptr) {
    device_ = device;
    stream_ = stream;
  }

 private:
  const void* data_;
  DataType type_;
  DeviceKind device_ = DeviceKind::host;
  void* stream_ = nullptr;
  bool dense_ = true;
  bool samples_last_ = false;
  std::size_t rank_;
  std::int64_t size_ = 1;
  std::int64_t origin_ = 0;
  std::string_view name_;
  std::array<std::int64_t, max_rank> extents_{};
  std::array<std::int64_t, max_rank> strides_{};
};

/// Refers to an array that the caller owns and neurtran writes.
class View : public ConstView {
 public:
  /// Makes a view of `data`. `strides` count elements; leave them out for a dense row-major array.
  View(void* data, DataType type, Integers extents, Integers strides = {}) : ConstView(data, type, extents, strides) {}

  /// Makes a view of a dense row-major array of `T`.
  template <class T>
  View(T* data, Integers extents) : View(data, data_type_of<T>(), extents) {}

  /// Makes a view of a dense row-major array of `T`, with extents such as `{32, 40}`.
  template <class T>
  View(T* data, std::initializer_list<std::int64_t> extents) : View(data, data_type_of<T>(), extents) {}

  /// Returns the address of the elements, for writing.
  [[nodiscard]] void* mutable_data() const { return const_cast<void*>(data()); }
};

}  // namespace neurtran
