#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/array.hpp"

namespace neurtran::io::torch {

/// The first bytes of what `torch.save` wrote before PyTorch 1.6, which is no zip archive.
inline constexpr std::string_view legacy_signature = "\x80\x02\x8a\x0a\x6c\xfc\x9c\x46";

/// All the tensors in a file of `torch.save`, in their order and as `TensorReader` gives them. The keys of nested
/// dictionaries, and the places in lists, are joined with slashes.
std::vector<std::pair<std::string, Array>> read_state_dict(const std::filesystem::path& path);

}  // namespace neurtran::io::torch
