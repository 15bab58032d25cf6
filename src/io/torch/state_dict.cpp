#include "io/torch/state_dict.hpp"

#include <algorithm>
#include <map>

#include "io/files.hpp"
#include "io/torch/pickle.hpp"

namespace neurtran::io::torch {
namespace {

using NamedArrays = std::vector<std::pair<std::string, Array>>;

class TensorFinder {
 public:
  explicit TensorFinder(TensorReader::Storages storages) : reader_(std::move(storages)) {}

  NamedArrays all_in(const Pickled& root) {
    visit(root, "", 0);
    return std::move(found_);
  }

 private:
  void visit(const Pickled& object, const std::string& path, int depth) {
    if (depth > max_pickle_depth) unsupported("its containers can lie at most ", max_pickle_depth, " deep");
    steps_ += 1 + std::ssize(path) / 64;
    if (steps_ > max_pickle_steps) unsupported("it can hold at most ", max_pickle_steps, " objects");
    if (object.kind == Pickled::tensor)
      found_.emplace_back(path, in_context([&] { return reader_.read(*object.stored); }, "the tensor ", Quoted{path}));
    const std::size_t pitch = object.kind == Pickled::dictionary ? 2 : 1;
    for (std::size_t i = 0; i < object.items.size(); i += pitch) {
      const Pickled& key = *object.items[i];
      const std::string part = pitch == 1                  ? std::to_string(i)
                               : key.kind == Pickled::text ? std::string(key.words)
                                                           : std::to_string(key.whole);
      visit(*object.items[i + pitch - 1], path.empty() ? part : Text::of(path, "/", part).str(), depth + 1);
    }
  }

  TensorReader reader_;
  NamedArrays found_;
  std::int64_t steps_ = 0;
};

// The file has five pickles: a mark, a version, a description of the machine, the object, and the keys of the storages.
// Then each storage follows, as its count of elements and their bytes.
NamedArrays read_legacy(InputFile& file) {
  const std::string head = file.read(0, std::min(file.size(), max_pickle_bytes));
  const Pickle machine(Pickle(Pickle(head).rest()).rest());
  for (std::size_t i = 0; i + 1 < machine.root().items.size(); i += 2) {
    if (machine.root().items[i]->words == "little_endian" && machine.root().items[i + 1]->whole == 0)
      unsupported("it was saved on a big-endian machine");
  }
  const Pickle object(machine.rest());
  const Pickle keys(object.rest());
  std::map<std::string_view, script::Type> types;
  for (const StoredTensor& tensor : object.tensors()) types.try_emplace(tensor.storage, tensor.type);
  std::map<std::string_view, Range> places;
  std::int64_t at = std::ssize(head) - std::ssize(keys.rest());
  for (const Pickled* key : keys.root().items) {
    const auto type = types.find(key->words);
    if (type == types.end()) bad_file("no tensor uses its storage ", Quoted{key->words});
    std::int64_t count = 0;
    file.read(at, sizeof count, &count);
    at += static_cast<std::int64_t>(sizeof count);
    const Range place{at, at + checked_product(count, element_bytes(type->second))};
    places[key->words] = place;
    at = place.end;
  }
  const auto storage = [&](const std::string& key) {
    const auto place = places.find(key);
    if (place == places.end()) bad_file("its storage ", Quoted{key}, " is missing");
    return file.read(place->second.begin, place->second.size());
  };
  return TensorFinder(storage).all_in(object.root());
}

}  // namespace

NamedArrays read_state_dict(const std::filesystem::path& path) {
  if (InputFile file(path); file.read(0, std::min(file.size(), std::ssize(legacy_signature))) == legacy_signature)
    return read_legacy(file);
  const Archive archive(path);
  const std::string bytes = archive.read("data.pkl", max_pickle_bytes);
  return TensorFinder([&](const std::string& key) { return archive.read("data/" + key); }).all_in(Pickle(bytes).root());
}

}  // namespace neurtran::io::torch
