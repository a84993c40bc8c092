#pragma once

#include <functional>
#include <string>
#include <vector>

#include "common/descriptor.h"
#include "data/sentence_encoder.h"

namespace verso {

struct CorpusStorage {
  /// Large enough for any corpus, and exact in a checkpoint's doubles.
  static constexpr int64_t kUnlimited = int64_t{1} << 52;

  int64_t memoryBytes = int64_t{256} << 20;  ///< A larger corpus goes to disk.
  std::string cachePath;                     ///< The file for it, if there is room. It may be empty.
  std::string temporaryFolder = "/tmp";      ///< Otherwise a temporary file here is deleted on exit.
};

/// Training files, read once, as chunks of consecutive records that can be had in any order. A corpus that is too large
/// for memory is compressed into a file, which later runs use for as long as the training files stay untouched.
class ChunkedCorpus {
 public:
  struct Chunk {
    int64_t firstLine = 0;
    int64_t lines = 0;
    int64_t textBytes = 0;
    int64_t offset = 0;  ///< In the file.
    int64_t storedBytes = 0;

    /// What it takes in memory while it is shuffled.
    int64_t cost() const { return textBytes + lines * static_cast<int64_t>(sizeof(Record)); }
  };

  /// Files of unequal length, or empty ones, are an error. `columns` is that of TextSource.
  ChunkedCorpus(const std::vector<std::string>& paths, CorpusStorage storage, size_t columns = 0);

  int64_t size() const { return index_.chunks.back().firstLine + index_.chunks.back().lines; }
  uint32_t checksum() const { return index_.checksum; }
  const std::vector<Chunk>& chunks() const { return index_.chunks; }

  /// Appends a chunk's records. Their text may lie in `buffer`.
  void read(size_t chunk, std::string& buffer, std::vector<Record>& records) const;

  /// Up to `count` chunks from all over the corpus, in order.
  std::vector<size_t> spreadChunks(size_t count) const;

  using FieldsVisitor = std::function<void(int64_t line, std::span<const std::string_view> fields)>;
  /// Shows each record of a chunk that has the right number of columns.
  void visitFields(size_t chunk, const TextSource& source, const FieldsVisitor& visit) const;

 private:
  /// The index follows the chunks in the file.
  struct Index {
    std::string origin;  ///< Tells whether the training files have been touched.
    uint32_t checksum = 0;
    std::vector<Chunk> chunks;

    template <class Self, class Visit>
    static void visitFields(Self& self, const Visit& visit) {
      visit(self.origin, self.checksum, self.chunks);
    }
  };

  bool openCache();
  void readFiles(size_t columns);
  void createFile();
  void store(const std::vector<std::string>& texts, std::vector<int64_t>& storedBytes) const;
  void finishCache();
  std::string readFrame(int64_t offset, int64_t storedBytes, int64_t textBytes) const;
  void requireWritten(bool succeeded) const;

  std::vector<std::string> paths_;
  CorpusStorage storage_;  ///< Its cachePath is cleared if the file cannot be one.
  Index index_;
  std::vector<std::string> texts_;  ///< Of the chunks, unless they are in the file.
  Descriptor file_;
};

}  // namespace verso
