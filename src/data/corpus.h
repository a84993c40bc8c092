#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/text_files.h"
#include "data/tsv_quotes.h"

namespace verso {

/// Where the sides of a text come from. The files have a line for each sentence, and those lines hold its fields:
/// the first file's columns if that is TSV, and then one field in each further file.
struct TextSource {
  std::vector<std::string> paths;
  size_t columns = 0;          ///< Of the first file; 0 if it is not TSV.
  std::vector<size_t> picked;  ///< The field of each side. Empty takes all, in order.
  bool joined = false;         ///< The picked fields make one side, with newlines between them.

  size_t fields() const { return columns > 0 ? columns + paths.size() - 1 : paths.size(); }
  size_t textFields() const { return picked.empty() ? fields() : picked.size(); }
  size_t sides() const { return joined ? 1 : textFields(); }
  size_t fieldOf(size_t side) const { return picked.empty() ? side : picked[side]; }
  const std::string& pathOf(size_t field) const;
  bool readsStandardInput() const;

  /// Turns a line of each file into the fields. If the columns are not as they should be, it leaves out or adds some,
  /// and returns what was wrong.
  std::string splitIntoFields(std::vector<std::string_view>& lines) const;
  /// The text of each side.
  void pick(std::span<const std::string_view> fields, std::vector<std::string>& texts) const;
};

/// Reads several files in step, a line of each at a time.
class ParallelReader {
 public:
  /// Mending warns of lines with too few or too many columns.
  explicit ParallelReader(const TextSource& source, BadLines badLines = BadLines::Mend);

  /// The text of each side; false at the end. A line that is not UTF-8 is an error.
  bool next(std::vector<std::string>& texts);
  /// The line of each file, in whatever encoding. If one file ends before another, the error gives the length of both.
  bool nextLines(std::vector<std::string>& lines);
  /// Whether `next` would have to wait for a pipe or a terminal, after giving each this long to deliver.
  bool wouldWait(int milliseconds = 0);

  int64_t linesRead() const { return readers_.front().linesRead(); }

 private:
  TextSource source_;
  BadLines badLines_;
  std::vector<LineReader> readers_;
  std::optional<TsvQuotes> quotes_;
  std::vector<std::string> lines_;
  int64_t mended_ = 0;
};

/// Parallel text in memory.
class Corpus {
 public:
  /// Files of unequal length, empty ones, and lines that are not UTF-8 or have the wrong columns are an error.
  explicit Corpus(const TextSource& source);
  /// `texts` has every side of the first line, then of the second.
  Corpus(const std::vector<std::string>& texts, size_t sides);

  size_t sides() const { return sides_; }
  int64_t size() const { return (std::ssize(starts_) - 1) / static_cast<int64_t>(sides_); }
  std::string_view text(int64_t line, size_t side) const;

  /// Of the text, so that processes can tell whether they have the same.
  uint32_t checksum() const;

 private:
  void add(const std::vector<std::string>& texts);

  size_t sides_;
  std::string text_;  ///< The first line of every side, then the second, each ended by a newline.
  std::vector<size_t> starts_{0};
};

/// The CRC-32 of a text that has `text` after a part with the checksum `before`.
uint32_t checksumOf(std::string_view text, uint32_t before = 0);

}  // namespace verso
