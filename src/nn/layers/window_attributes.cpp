#include "nn/layers/window_attributes.hpp"

#include <algorithm>
#include <string>
#include <vector>

#include "base/attributes.hpp"

namespace neurtran {
namespace {

std::int64_t checked(std::string_view name, std::int64_t value, std::int64_t least) {
  if (value < least) invalid("each number of ", name, " must be at least ", least, ", but one is ", value);
  if (value > max_window_reach)
    unsupported("each number of ", name, " can be at most ", max_window_reach, ", but one is ", value);
  return value;
}

void require_one_or_each(std::string_view name, std::size_t count, const Window& window) {
  if (count != 1 && count != window.axes.size()) {
    invalid(name, " needs one entry, or one for each of the ", window.axes.size(), " axes, but has ", count);
  }
}

void read_per_axis(const Attributes& attributes, std::string_view name, std::int64_t WindowAxis::* member,
                   Window& window) {
  const auto values = read_integers(attributes, name);
  if (!values) return;
  require_one_or_each(name, values->size(), window);
  for (std::size_t axis = 0; axis < window.axes.size(); ++axis) {
    window.axes[axis].*member = checked(name, (*values)[axis % values->size()], 1);
  }
}

/// Our own `padding` is ONNX's `auto_pad`, except that its "valid" leaves `ceil_mode` in force.
Padding read_padding(const Attributes& attributes) {
  const auto own = read_text(attributes, "padding");
  if (own && attributes.contains("auto_pad")) invalid("padding and auto_pad cannot be given together");
  const std::string_view text = own ? *own : read_text(attributes, "auto_pad").value_or("");
  if (is_one_of(text, {"", "notset"})) return Padding::given;
  if (is_one_of(text, {"valid"})) return own ? Padding::given : Padding::valid;
  if (is_one_of(text, {"same", "same_upper"})) return Padding::same_upper;
  if (is_one_of(text, {"same_lower"})) return Padding::same_lower;
  invalid(own ? "padding" : "auto_pad", " must be valid, same, same_upper or same_lower, but is ", Quoted{text});
}

Edge edge_named(std::string_view word) {
  if (is_one_of(word, {"none"})) return Edge::none;
  if (is_one_of(word, {"periodic"})) return Edge::periodic;
  if (is_one_of(word, {"reflect"})) return Edge::reflect;
  if (is_one_of(word, {"replicate"})) return Edge::replicate;
  invalid("each of the edges must be none, periodic, reflect or replicate, but one is ", Quoted{word});
}

void read_edges(const Attributes& attributes, Window& window) {
  const auto words = read_words(attributes, "edges");
  if (!words) return;
  require_one_or_each("edges", words->size(), window);
  for (std::size_t axis = 0; axis < window.axes.size(); ++axis)
    window.axes[axis].edge = edge_named((*words)[axis % words->size()]);
}

void read_pads(const Attributes& attributes, Window& window) {
  const auto pads = read_integers(attributes, "pads");
  if (!pads) return;
  const std::size_t rank = window.axes.size();
  if (pads->size() != 1 && pads->size() != rank && pads->size() != 2 * rank) {
    invalid("pads needs one number, or one or two for each of the ", rank, " axes, but has ", pads->size());
  }
  for (std::size_t i = 0; i < rank; ++i) {
    WindowAxis& axis = window.axes[i];
    axis.before = checked("pads", (*pads)[i % pads->size()], 0);
    axis.after = checked("pads", (*pads)[(rank + i) % pads->size()], 0);
    if (window.padding != Padding::given && axis.before + axis.after > 0) {
      invalid("numbers for the padding cannot be given together with a rule for it");
    }
  }
}

}  // namespace

Window read_window(const Attributes& attributes) {
  return read_window(attributes, required(read_integers(attributes, "kernel_shape"), "kernel_shape"));
}

Window read_window(const Attributes& attributes, const IntegerList& kernel) {
  const std::size_t rank = kernel.size();
  if (rank < 1 || rank > max_spatial_rank) unsupported("a window must have 1 to 3 axes, but kernel_shape has ", rank);
  Window window{.padding = read_padding(attributes), .ceil_mode = read_flag(attributes, "ceil_mode").value_or(false)};
  window.axes.resize(rank);
  for (std::size_t axis = 0; axis < rank; ++axis) window.axes[axis].kernel = checked("kernel_shape", kernel[axis], 1);
  read_per_axis(attributes, "strides", &WindowAxis::stride, window);
  read_per_axis(attributes, "dilations", &WindowAxis::dilation, window);
  read_pads(attributes, window);
  read_edges(attributes, window);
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

void write_window(const Window& window, Attributes& attributes) {
  const auto list = [&](auto... members) {
    std::vector<std::int64_t> values;
    for (const auto member : {members...}) {
      for (const WindowAxis& axis : window.axes) values.push_back(axis.*member);
    }
    return values;
  };
  attributes["strides"] = list(&WindowAxis::stride);
  attributes["dilations"] = list(&WindowAxis::dilation);
  for (const char* name : {"padding", "auto_pad", "pads"}) attributes.erase(name);
  if (window.padding == Padding::given) {
    attributes["pads"] = list(&WindowAxis::before, &WindowAxis::after);
  } else {
    const bool upper = window.padding == Padding::same_upper;
    attributes["auto_pad"] = window.padding == Padding::valid ? "VALID" : upper ? "SAME_UPPER" : "SAME_LOWER";
  }
}

Layout read_layout(const Attributes& attributes, Layout inherited) {
  const auto text = read_text(attributes, "layout");
  if (!text) return inherited;
  if (is_one_of(*text, {"channels_first", "ncw", "nchw", "ncdhw"})) return Layout::channels_first;
  if (is_one_of(*text, {"channels_last", "nwc", "nhwc", "ndhwc"})) return Layout::channels_last;
  invalid("the layout must be channels_first (nchw) or channels_last (nhwc), but is ", Quoted{*text});
}

}  // namespace neurtran
