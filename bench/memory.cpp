// The resident memory of networks with 100 or 200 million parameters, in multiples of their weights, on one thread.
//
//     memory_benchmark [MODEL...]
//
// Each row comes from a process of its own, and counts from what that held before it had a network.
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>

#include "batch.hpp"

namespace {

namespace fs = std::filesystem;
namespace nt = neurtran;

/// `field` is "VmRSS:" for the present size, and "VmHWM:" for the peak.
double resident_bytes(const std::string& field) {
  std::ifstream status("/proc/self/status");
  for (std::string word; status >> word;) {
    if (double kilobytes = 0; word == field && status >> kilobytes) return 1024 * kilobytes;
  }
  throw std::runtime_error("/proc/self/status has no " + field);
}

double peak_of(const std::function<void()>& work) {
  if (!(std::ofstream("/proc/self/clear_refs") << "5" << std::flush)) throw std::runtime_error("cannot reset the peak");
  work();
  return resident_bytes("VmHWM:");
}

/// Saves the network as `stem` with each ending.
void print_row(const std::string& name, const std::function<nt::Network()>& make, const std::string& stem) {
  const double before = resident_bytes("VmRSS:");
  std::unique_ptr<nt::Network> network;
  std::vector<double> bytes{peak_of([&] { network = std::make_unique<nt::Network>(make()); })};
  for (const char* ending : {".h5", ".onnx"}) bytes.push_back(peak_of([&] { network->save(stem + ending); }));
  Batch x(1, network->input_shape(), 1);
  Batch dx = x;
  Batch y(1, network->output_shape(), 2);
  const auto call = [&] {
    network->predict(x.view(), y.view());
    bytes.push_back(resident_bytes("VmRSS:"));
    network->tangent(x.view(), dx.view(), y.view());
    network->adjoint(x.view(), y.view(), dx.view());
    bytes.push_back(resident_bytes("VmRSS:"));
  };
  bytes.push_back(peak_of(call));
  const double weights = sizeof(float) * static_cast<double>(network->parameter_count());
  std::printf("| %s | %.0f |", name.c_str(), weights / 1e6);
  for (const double size : bytes) std::printf(" %.2f |", (size - before) / weights);
  std::puts("");
}

void print_in_a_child(const std::string& name, const std::function<nt::Network()>& make, const std::string& stem) {
  static_cast<void>(std::fflush(stdout));
  if (fork() == 0) {
    try {
      print_row(name, make, stem);
    } catch (const std::exception& error) {
      std::cerr << error.what() << '\n';
      std::_Exit(1);
    }
    std::_Exit(std::fflush(stdout));
  }
  int status = 1;
  wait(&status);
  if (status != 0) throw std::runtime_error("a measurement has failed");
}

std::vector<nt::Layer> repeated(const nt::Layer& input, int count, const std::vector<nt::Layer>& block) {
  std::vector<nt::Layer> layers{input};
  for (int i = 0; i < count; ++i) layers.insert(layers.end(), block.begin(), block.end());
  return layers;
}

void print_rows(const fs::path& folder, std::span<char*> models) {
  const std::vector<std::pair<std::string, std::vector<nt::Layer>>> networks{
      {"dense", repeated(nt::input({5000}), 8, {nt::dense(5000).activation("tanh")})},
      {"LSTM", repeated(nt::input({10, 2500}), 4,
                        {nt::lstm(2500, {.return_sequences = true}).set("recurrent_init", "glorot_uniform")})},
      {"1-D convolutions", repeated(nt::input({2000, 16}), 10,
                                    {nt::conv1d(2000, 5).padding("same"), nt::batch_norm(), nt::activation("relu")})},
      {"2-D convolutions",
       repeated(nt::input({1500, 16, 16}), 5, {nt::conv2d(1500, 3).padding("same").activation("relu")})}};
  const std::string saved = folder / "saved";
  const std::string again = folder / "again";
  const auto print_loaded = [&](const std::string& name, const std::string& path) {
    print_in_a_child(name, [&] { return nt::Network::load(path, {.dtype = nt::DataType::float32}); }, again);
  };
  for (const auto& entry : networks) {
    print_in_a_child(entry.first + ", built", [&] { return nt::Network(entry.second); }, saved);
    print_loaded(entry.first + ", from a checkpoint", saved + ".h5");
    print_loaded(entry.first + ", from ONNX", saved + ".onnx");
  }
  for (const char* path : models) print_loaded(fs::path(path).filename(), path);
}

}  // namespace

int main(int count, char** words) {
  std::string folder = fs::temp_directory_path() / "neurtran-XXXXXX";
  if (mkdtemp(folder.data()) == nullptr) return 1;
  int status = 0;
  try {
    nt::set_num_threads(1);
    std::puts(
        "| Network | Weights, MB | Peak in making it | In saving a checkpoint | In exporting | After predict | After "
        "tangent and adjoint | Peak in those |\n|---|--:|--:|--:|--:|--:|--:|--:|");
    print_rows(folder, std::span(words, static_cast<std::size_t>(count)).subspan(1));
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    status = 1;
  }
  fs::remove_all(folder);
  return status;
}
