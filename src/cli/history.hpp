// The history of a training, for people to read.
#pragma once

#include <chrono>
#include <filesystem>
#include <string>
#include <vector>

#include "cli/command.hpp"

namespace neurtran::cli {

/// The files of --history, with a row for each epoch, and of --plot, with the loss and the validation's loss.
class HistoryFiles {
 public:
  /// Refuses a file that holds something else, or that is one of those to keep.
  HistoryFiles(const Arguments& arguments, std::vector<std::filesystem::path> kept);

  /// Replaces the files, at most every two seconds. A stream cannot take back what it got, so it waits for `finish`.
  void update(const History& history);

  void finish(const History& history) const;

 private:
  struct File {
    std::filesystem::path path;
    bool is_stream;
    std::string (*contents)(const History&);
  };

  std::vector<File> files_;
  std::chrono::steady_clock::time_point due_;
};

}  // namespace neurtran::cli
