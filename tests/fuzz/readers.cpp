// libFuzzer's way into each reader of files and text. NEURTRAN_FUZZ names the reader. Whatever it is given, a reader
// must give a result or an `Error` for the user; and a network that has loaded must bear being used.
#include <unistd.h>
#include <zip.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <map>
#include <new>
#include <numeric>
#include <sstream>

#include "base/attributes.hpp"
#include "cli/layer_list.hpp"
#include "fuzz/mutations.hpp"
#include "fuzz/netcdf_text.hpp"
#include "io/hdf5/hdf5.hpp"
#include "neurtran/neurtran.hpp"

namespace neurtran::fuzz {
namespace {

namespace fs = std::filesystem;

std::string setting(const char* name) {
  const char* const value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): there is one thread.
  return value == nullptr ? "" : value;
}

/// In a folder of this process, below the working one.
fs::path own_file(std::string_view name) {
  static const fs::path folder = "scratch/" + std::to_string(getpid());
  fs::create_directories(folder);
  return folder / name;
}

fs::path written(std::string_view name, std::string_view bytes) {
  const fs::path path = own_file(name);
  std::ofstream(path, std::ios::binary) << bytes;
  return path;
}

template <class Body>
void expecting_errors(const Body& body) {
  try {
    body();
  } catch (const Error& error) {
    if (error.status() == Status::internal_error) throw;
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): a few bytes can describe a huge network.
  }
}

/// Large arrays would take time, and show no more than small ones.
OwnedArray small_array(DataType type, const std::vector<std::int64_t>& shape) {
  if (ConstView(nullptr, type, shape).size() > 1 << 13) throw std::bad_alloc();
  return {type, shape};
}

template <class AnyView>
std::vector<AnyView> views(std::vector<OwnedArray>& arrays) {
  std::vector<AnyView> all;
  for (OwnedArray& array : arrays) all.push_back(array.view());
  return all;
}

void use(Network network) {
  static_cast<void>(network.summary());
  const Outline outline = network.outline();
  std::vector<OwnedArray> inputs;
  for (const Outline::Array& input : outline.inputs) {
    std::vector<std::int64_t> shape = input.shape.value_or(std::vector<std::int64_t>{-1, -1});
    std::ranges::replace(shape, -1, 4);
    inputs.push_back(small_array(input.type, shape));
  }
  const std::vector<ConstView> x = views<ConstView>(inputs);
  std::vector<OwnedArray> outputs;
  for (const Outline::Array& output : outline.outputs)
    outputs.push_back(small_array(output.type, network.output_shape(x, outputs.size())));
  network.predict(x, views<View>(outputs));
  expecting_errors([&] { network.save(own_file("saved.onnx")); });
  if (outline.loss.empty()) network.compile("mse", sgd());
  const std::vector<ConstView> y = views<ConstView>(outputs);
  network.fit({.x{x.begin(), x.end()}, .y{y.begin(), y.end()}});
}

/// Calls `object(path, extents, values)` for each line "/PATH" or "/PATH|EXTENTS|VALUES", and then `attribute(name,
/// text)` for each line "NAME=TEXT" below it.
template <class Object, class Attribute>
void for_each_line(std::string_view text, const Object& object, const Attribute& attribute) {
  std::istringstream lines{std::string(text)};
  for (std::string line; std::getline(lines, line);) {
    const bool is_object = line.starts_with('/');
    std::istringstream rest(line);
    std::string name;
    std::string second;
    std::string third;
    std::getline(rest, name, is_object ? '|' : '=');
    std::getline(rest, second, is_object ? '|' : '\n');
    std::getline(rest, third);
    is_object ? object(name, second, third) : attribute(name, second);
  }
}

void read_attributes(std::string_view text) {
  std::vector<Layer> layers;
  for_each_line(
      text, [&](const auto&...) { layers.emplace_back(); },
      [&](const std::string& name, const std::string& value) {
        if (layers.empty()) return;
        if (name == "op_type") layers.back().op_type = value;
        if (name != "op_type") layers.back().set(name, value);
      });
  use(Network(layers));
}

/// The values repeat until the array is full.
OwnedArray array_of(const std::string& extents, const std::string& values) {
  const Attributes texts{{"extents", extents}, {"values", values}};
  OwnedArray array = small_array(DataType::float64, *read_integer_list(texts, "extents"));
  const std::vector<double> given = *read_real_list(texts, "values");
  for (std::size_t i = 0; std::cmp_less(i, array.view().size()) && !given.empty(); ++i)
    static_cast<double*>(array.view().mutable_data())[i] = given[i % given.size()];
  return array;
}

/// Changed bytes would only meet HDF5's checksums, so the text describes a sound file with any objects in it.
void read_checkpoint(std::string_view text) {
  using io::hdf5::Object;
  const io::hdf5::Session session;
  const io::FileImage image = Object::build_file([&](const Object& root) {
    std::optional<Object> last;
    for_each_line(
        text,
        [&](const std::string& path, const std::string& extents, const std::string& values) {
          last.emplace(values.empty() ? root.create_group(path)
                                      : root.create_dataset(path, array_of(extents, values).view()));
        },
        [&](const std::string& name, const std::string& value) {
          (last ? *last : root).write_attributes({{name, value}});
        });
  });
  use(Network::load(written("model.h5", image.joined())));
}

/// The first line is the number of a file of weights, and the rest their architecture.
void read_keras(std::string_view text) {
  int number = 0;
  std::istringstream(std::string(text.substr(0, 9))) >> number;
  const fs::path weights = fs::path("weights") / (std::to_string(number) + ".h5");
  if (!fs::exists(weights)) return;
  written("model.json", text.substr(text.find('\n') + 1));
  fs::copy_file(weights, own_file("model.h5"), fs::copy_options::overwrite_existing);
  use(Network::load(own_file("model.h5")));
}

void read_onnx(std::string_view bytes) { use(Network::load(written("model.onnx", bytes))); }

/// Changed bytes would only meet the archive's checksums. So each entry is a line "@@@NAME", and then its bytes.
fs::path archive_of(std::string_view entries) {
  constexpr std::string_view mark = "\n@@@";
  const fs::path path = own_file("archive");
  fs::remove(path);
  zip_t* const archive = zip_open(path.c_str(), ZIP_CREATE, nullptr);
  for (std::size_t at = entries.find(mark); at != std::string_view::npos; at = entries.find(mark)) {
    entries.remove_prefix(at + mark.size());
    const std::string name(entries.substr(0, entries.find('\n')));
    entries.remove_prefix(std::min(entries.size(), name.size() + 1));
    zip_source_t* const bytes =
        zip_source_buffer(archive, entries.data(), entries.substr(0, entries.find(mark)).size(), 0);
    const zip_int64_t index = zip_file_add(archive, name.c_str(), bytes, ZIP_FL_ENC_RAW);
    if (index < 0) zip_source_free(bytes);
    if (index >= 0) zip_set_file_compression(archive, static_cast<zip_uint64_t>(index), ZIP_CM_STORE, 0);
  }
  if (zip_close(archive) != 0) zip_discard(archive);
  return path;
}

/// The first line has the shapes of the inputs, for TorchScript. The rest is a .pt2 or a TorchScript archive.
void read_torch(std::string_view text) {
  use(Network::load(archive_of(text), {.input_shapes = parse_shapes(text.substr(0, text.find('\n')))}));
}

/// The first line is the map of names. The rest is an archive; or the header of safetensors, a zero byte and their
/// elements; or any other file as it is.
void read_weights(std::string_view text) {
  static const Network original({input({3}), dense(4).name("fc1"), dense(4).name("fc2"), dense(2).name("fc3")});
  const std::size_t end = std::min(text.size(), text.find('\n'));
  std::string bytes(text.substr(std::min(text.size(), end + 1)));
  if (const std::size_t length = bytes.find('\0'); bytes.starts_with('{') && length != std::string::npos)
    bytes.erase(length, 1).insert(0, reinterpret_cast<const char*>(&length), sizeof length);
  if (bytes.starts_with("CDF") || bytes.find("\x89HDF") != std::string::npos) return;  // Other libraries parse those.
  Network network = original;
  network.load_weights(bytes.starts_with("@@@") ? archive_of(text) : written("weights", bytes),
                       {.names = std::string(text.substr(0, end)), .transposed = text.size() % 2 == 0});
}

void read_npy(std::string_view bytes) {
  if (!bytes.starts_with("\x93NUMPY")) return;
  read_array(written("array", bytes), "", bytes.size() % 2 == 0 ? DataType::float64 : DataType::int64);
}

/// The first line chooses the columns.
void read_table(std::string_view text) {
  const std::size_t end = text.find('\n');
  read_array(written("array", text.substr(end + 1)), text.substr(0, end), DataType::float32);
}

/// The first line is "INPUTS|TARGETS|SAMPLE_DIMS|WORDS". The rest describes NetCDF files, with "@@@" between them.
void read_dataset(std::string_view text) {
  std::istringstream first(std::string(text.substr(0, text.find('\n'))));
  Dataset x{.path = own_file("day*.nc")};
  Dataset y = x;
  std::string words;
  for (std::string* part : {&x.variable, &y.variable, &x.sample_dims, &words}) std::getline(first, *part, '|');
  if (first.str().find_first_of(":/") != std::string::npos) return;  // That would name another file.
  y.sample_dims = x.sample_dims;
  x.skip_missing = words.find("skip") != std::string::npos;
  if (words.find("fill") != std::string::npos) x.fill = 0;
  text.remove_prefix(std::min(text.size(), first.str().size() + 1));
  for (const char* name : {"day1.nc", "day2.nc"}) {
    const std::string_view own = text.substr(0, text.find("@@@\n"));
    own.empty() ? static_cast<void>(fs::remove(own_file(name))) : write_netcdf(own_file(name), own);
    text.remove_prefix(std::min(text.size(), own.size() + 4));
  }
  const Data data{.x = {x}, .y = {y}};
  const DatasetReader reader(data);
  const auto width = [&](std::size_t place) {
    static_cast<void>(reader.read(place, 0, std::min<std::int64_t>(3, reader.shape(place)[0])));
    const std::vector<std::int64_t> shape = reader.shape(place);
    return std::accumulate(shape.begin() + 1, shape.end(), std::int64_t{1}, std::multiplies());
  };
  if (width(0) * width(1) > 1 << 12) return;
  Network network({input({width(0)}), standardize(), dense(width(1))});
  network.compile("mse", sgd());
  network.fit(data, {.batch_size = 512});
  fs::remove(own_file("predicted.nc"));
  network.predict_to_file({x}, own_file("predicted.nc"));
}

void read_layer_list(std::string_view text) {
  try {
    use(Network(cli::layers_in(std::string(text), {[] { return std::vector<std::int64_t>{2, 6}; }, [] { return 3; }})));
  } catch (const cli::UsageError&) {  // NOLINT(bugprone-empty-catch): it is the program's own kind of error.
  }
}

struct Target {
  void (*read)(std::string_view);
  void (*mutate)(std::string&, Engine&);
};

const Target& target() {
  static const Target chosen = [] {
    const std::map<std::string, Target> targets{
        {"attributes", {read_attributes, mutate_text}}, {"checkpoint", {read_checkpoint, mutate_text}},
        {"dataset", {read_dataset, mutate_text}},       {"layers", {read_layer_list, mutate_text}},
        {"keras", {read_keras, mutate_text}},           {"npy", {read_npy, mutate_text}},
        {"onnx", {read_onnx, mutate_message}},          {"table", {read_table, mutate_text}},
        {"torch", {read_torch, mutate_text}},           {"weights", {read_weights, mutate_text}}};
    set_verbosity(Verbosity::silent);
    set_num_threads(1);
    return targets.at(setting("NEURTRAN_FUZZ"));
  }();
  return chosen;
}

}  // namespace
}  // namespace neurtran::fuzz

// NOLINTBEGIN(readability-identifier-naming): libFuzzer fixes these names.
extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  using namespace neurtran::fuzz;
  expecting_errors([&] { target().read({data, size}); });
  return 0;
}

extern "C" std::size_t LLVMFuzzerCustomMutator(char* data, std::size_t size, std::size_t room, unsigned seed) {
  using namespace neurtran::fuzz;
  Engine engine(seed);
  std::string bytes(data, size);
  engine() % 4 == 0 ? mutate_bytes(bytes) : target().mutate(bytes, engine);
  return bytes.copy(data, room);
}
// NOLINTEND(readability-identifier-naming)

// The sanitizer's own would end the process where the memory runs out.
void* operator new(std::size_t size) {
  if (void* const block = std::malloc(size)) return block;
  throw std::bad_alloc();
}
void* operator new(std::size_t size, const std::nothrow_t& /*tag*/) noexcept { return std::malloc(size); }
void operator delete(void* block) noexcept { std::free(block); }
void operator delete(void* block, std::size_t /*size*/) noexcept { std::free(block); }
