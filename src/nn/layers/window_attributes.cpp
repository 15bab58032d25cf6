#include "nn/layers/window_attributes.hpp"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

namespace neurtran {
namespace {

std::int64_t checked(std::string_view name, std::int64_t value, std::int64_t least) {
  if (value < least) invalid("each number of ", name, " must be at least ", least, ", but one is ", value);
  if (value > max_window_reach)
    unsupported("each number of ", name, " can be at most ", max_window_reach, ", but one is ", value);
  return value;
}

void require_one_or_each(std::string_view name, std::size_t count, const Window& window) {
  if (count != 1 && count != window.axes.size())
    invalid(name, " needs one entry, or one for each of the ", window.axes.size(), " axes, but has ", count);
}

void read_per_axis(const std::optional<IntegerList>& values, std::string_view name, std::int64_t WindowAxis::* member,
                   std::int64_t least, Window& window) {
  if (!values) return;
  require_one_or_each(name, values->size(), window);
  for (std::size_t axis = 0; axis < window.axes.size(); ++axis)
    window.axes[axis].*member = checked(name, (*values)[axis % values->size()], least);
}

Edge edge_named(std::string_view word, bool pads_with_zeros) {
  if (is_one_of(word, {"none"}) || (pads_with_zeros && is_one_of(word, {"zero", "constant"}))) return Edge::none;
  if (is_one_of(word, {"periodic"})) return Edge::periodic;
  if (is_one_of(word, {"reflect"})) return Edge::reflect;
  if (is_one_of(word, {"replicate"})) return Edge::replicate;
  invalid("each of the edges must be ", pads_with_zeros ? "zero" : "none",
          ", periodic, reflect or replicate, but one is ", Quoted{word});
}

void read_pads(const layers::Windowed& options, Window& window) {
  const std::size_t rank = window.axes.size();
  if (options.pads_after) {
    read_per_axis(options.pads, "pads", &WindowAxis::before, 0, window);
    read_per_axis(options.pads_after, "pads_after", &WindowAxis::after, 0, window);
  } else if (const auto& pads = options.pads) {
    if (pads->size() != 1 && pads->size() != rank && pads->size() != 2 * rank)
      invalid("pads needs one number, or one or two for each of the ", rank, " axes, but has ", pads->size());
    for (std::size_t i = 0; i < rank; ++i) {
      window.axes[i].before = checked("pads", (*pads)[i % pads->size()], 0);
      window.axes[i].after = checked("pads", (*pads)[(rank + i) % pads->size()], 0);
    }
  }
  if (window.padding != Padding::given &&
      std::ranges::any_of(window.axes, [](const WindowAxis& axis) { return axis.before + axis.after > 0; }))
    invalid("numbers for the padding cannot be given together with a rule for it");
}

}  // namespace

// Our own `padding` is ONNX's `auto_pad`, except that its "valid" leaves `ceil_mode` in force.
Padding read_padding(const layers::Windowed& options) {
  const auto& own = options.padding;
  if (own && options.auto_pad) invalid("padding and auto_pad cannot be given together");
  const std::string_view text = own ? *own : options.auto_pad.value_or("");
  if (is_one_of(text, {"", "notset"})) return Padding::given;
  if (is_one_of(text, {"valid"})) return own ? Padding::given : Padding::valid;
  if (is_one_of(text, {"same", "same_upper"})) return Padding::same_upper;
  if (is_one_of(text, {"same_lower"})) return Padding::same_lower;
  invalid(own ? "padding" : "auto_pad", " must be valid, same, same_upper or same_lower, but is ", Quoted{text});
}

Window read_window(const layers::Windowed& options, const IntegerList& kernel, bool pads_with_zeros) {
  const std::size_t rank = kernel.size();
  if (rank < 1 || rank > max_spatial_rank) unsupported("a window must have 1 to 3 axes, but kernel_shape has ", rank);
  Window window{.padding = read_padding(options), .ceil_mode = options.ceil_mode};
  window.axes.resize(rank);
  read_per_axis(kernel, "kernel_shape", &WindowAxis::kernel, 1, window);
  read_per_axis(options.strides, "strides", &WindowAxis::stride, 1, window);
  read_per_axis(options.dilations, "dilations", &WindowAxis::dilation, 1, window);
  read_pads(options, window);
  if (options.edges) {
    const ShortList<std::string_view> words = words_in(*options.edges, "edges");
    require_one_or_each("edges", words.size(), window);
    for (std::size_t axis = 0; axis < rank; ++axis)
      window.axes[axis].edge = edge_named(words[axis % words.size()], pads_with_zeros);
  }
  std::int64_t taps = 1;
  for (const WindowAxis& axis : window.axes) {
    if (axis.span() > max_window_reach)
      unsupported("a window can span at most ", max_window_reach, " cells, but this one spans ", axis.span());
    taps *= axis.kernel;
  }
  require_few_taps(taps);
  return window;
}

void require_few_taps(std::int64_t taps) {
  if (taps > max_window_taps)
    unsupported("a window can have at most ", max_window_taps, " taps, but this one has ", taps);
}

Layout read_layout(std::optional<std::string_view> text, Layout inherited) {
  if (!text) return inherited;
  if (is_one_of(*text, {"channels_first", "ncw", "nchw", "ncdhw"})) return Layout::channels_first;
  if (is_one_of(*text, {"channels_last", "nwc", "nhwc", "ndhwc"})) return Layout::channels_last;
  invalid("the layout must be channels_first (nchw) or channels_last (nhwc), but is ", Quoted{*text});
}

}  // namespace neurtran
