#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "common/text_files.h"

namespace verso {

/// Where the streams of a text come from.
struct TextSource {
  std::vector<std::string> paths;
};

/// Reads several files in step, a line of each at a time.
class ParallelReader {
 public:
  explicit ParallelReader(const TextSource& source);

  /// False at the end. If one file ends before another, the error gives the length of both.
  bool next(std::vector<std::string>& lines);

  int64_t linesRead() const { return readers_.front().linesRead(); }

 private:
  std::vector<LineReader> readers_;
};

/// Parallel text in memory.
class Corpus {
 public:
  /// Files of unequal length, or empty ones, are an error.
  explicit Corpus(const TextSource& source);

  const std::vector<std::string>& paths() const { return paths_; }
  int64_t size() const { return (std::ssize(starts_) - 1) / std::ssize(paths_); }
  std::string_view text(int64_t line, size_t stream) const;

  /// Of the text, so that a resumed run can tell whether it has changed.
  uint32_t checksum() const;

 private:
  std::vector<std::string> paths_;
  std::string text_;  ///< The first line of every stream, then the second, each ended by a newline.
  std::vector<size_t> starts_{0};
};

}  // namespace verso
