#pragma once

#include <cstdint>
#include <span>
#include <unordered_set>
#include <vector>

#include "io/data/series_reader.hpp"

namespace neurtran::io {

/// Which of some consecutive samples are kept. They come in pages, and equal pages share their memory, so a mask such
/// as that of the land takes none for each further time step.
class KeptSamples {
 public:
  explicit KeptSamples(std::int64_t first) : end_(first) {}
  KeptSamples(const KeptSamples&) = delete;
  KeptSamples& operator=(const KeptSamples&) = delete;
  ~KeptSamples() = default;

  void add_page(std::span<const std::uint8_t> is_kept);
  void add_all(std::int64_t count);

  [[nodiscard]] std::int64_t size() const { return size_; }

  /// For these of the kept samples, with `shift` added to their positions. Their rows count from 0.
  [[nodiscard]] std::vector<SampleRun> runs(Range kept, std::int64_t shift) const;

 private:
  struct Page {
    Range positions;
    std::int64_t kept_end;             ///< The kept samples up to its end.
    const std::vector<bool>* is_kept;  ///< Null if it keeps all.
  };

  std::vector<Page> pages_;
  std::unordered_set<std::vector<bool>> masks_;
  std::int64_t end_;
  std::int64_t size_ = 0;
};

}  // namespace neurtran::io
