#include "data/chunked_corpus.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <filesystem>
#include <future>
#include <utility>

#include "common/compression.h"
#include "common/error.h"
#include "common/log.h"
#include "common/status_line.h"
#include "data/bytes.h"

namespace verso {
namespace {

namespace fs = std::filesystem;

/// A chunk is at most this, and a small part of the memory, so that what is shuffled together comes from many places.
constexpr int64_t kChunkBytes = 64 << 10;
constexpr int64_t kLeastChunksInMemory = 256;
constexpr size_t kChunksStoredTogether = 64;
/// The cache shares a disk with the checkpoints, so it needs this many times the size of the training files free.
constexpr uintmax_t kRoomFactor = 4;
constexpr int64_t kMaxIndexBytes = 1 << 30;

/// The last bytes of a cache. It is written last, so that a part of a cache is never taken for one.
struct Footer {
  static constexpr uint64_t kMagic = 0x3170726F63737276;  // "vrscorp1"

  int64_t indexOffset = 0;
  int64_t indexBytes = 0;
  uint64_t magic = kMagic;
};

/// Changes with any write to the files. Empty if one of them is a pipe, which could have anything in it next time.
std::string originOf(const std::vector<std::string>& paths) {
  std::string origin;
  for (const std::string& path : paths) {
    struct stat file {};
    if (stat(path.c_str(), &file) != 0 || !S_ISREG(file.st_mode)) return "";
    origin += fmt::format("{} {} {}.{} {}.{}\n", file.st_ino, file.st_size, file.st_mtim.tv_sec, file.st_mtim.tv_nsec,
                          file.st_ctim.tv_sec, file.st_ctim.tv_nsec);
  }
  return origin;
}

bool hasRoomFor(const std::vector<std::string>& paths, const fs::path& folder) {
  std::error_code ignored;
  uintmax_t bytes = 0;
  for (const std::string& path : paths) bytes += fs::file_size(path, ignored);
  return fs::space(folder, ignored).available / kRoomFactor > bytes;
}

}  // namespace

ChunkedCorpus::ChunkedCorpus(const std::vector<std::string>& paths, CorpusStorage storage, size_t columns)
    : paths_(paths), storage_(std::move(storage)), index_{originOf(paths)} {
  if (index_.origin.empty()) storage_.cachePath.clear();
  if (columns > 0) index_.origin += "tsv\n";  // Its lines are stored without their quotes.
  if (!storage_.cachePath.empty() && openCache()) return;
  file_.close();
  readFiles(columns);
  if (file_.isOpen() && !storage_.cachePath.empty()) finishCache();
}

/// A cache that is stale or damaged is no error, since it can be made again.
bool ChunkedCorpus::openCache() {
  file_ = Descriptor(open(storage_.cachePath.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file_.isOpen()) return false;
  Footer footer;
  const int64_t end = lseek(file_.number(), 0, SEEK_END) - static_cast<int64_t>(sizeof footer);
  if (end < 0 || pread(file_.number(), &footer, sizeof footer, end) != sizeof footer) return false;
  if (footer.magic != Footer::kMagic || footer.indexOffset < 0 || footer.indexOffset > end) return false;
  try {
    auto index = bytes::unpack<Index>(readFrame(footer.indexOffset, end - footer.indexOffset, footer.indexBytes));
    if (index.origin != index_.origin || index.chunks.empty()) return false;
    index_ = std::move(index);
    return true;
  } catch (const Error&) {
    return false;
  }
}

void ChunkedCorpus::readFiles(size_t columns) {
  StatusLine status("Reading the corpus");
  ParallelReader reader({paths_, columns});
  const int64_t chunkBytes = std::min(kChunkBytes, storage_.memoryBytes / kLeastChunksInMemory);
  std::vector<int64_t> storedBytes;
  std::future<void> storing;  // Compressing overlaps with reading.
  const auto storeTexts = [&] {
    if (storing.valid()) storing.get();
    storing = std::async(std::launch::async, [&, texts = std::exchange(texts_, {})] { store(texts, storedBytes); });
  };

  std::vector<std::string> lines;
  std::string text;
  int64_t cost = 0;
  for (bool more = reader.nextLines(lines); more;) {
    Chunk chunk{.firstLine = reader.linesRead() - 1};
    text.clear();
    do {
      for (const std::string& line : lines) text.append(line).push_back('\n');
      chunk.textBytes = std::ssize(text);
      ++chunk.lines;
    } while ((more = reader.nextLines(lines)) && chunk.cost() < chunkBytes);
    status.count(reader.linesRead(), 0, "lines");
    index_.chunks.push_back(chunk);
    index_.checksum = checksumOf(text, index_.checksum);
    texts_.push_back(text);
    cost += chunk.cost();
    if (cost > storage_.memoryBytes && !file_.isOpen()) createFile();
    if (file_.isOpen() && (texts_.size() >= kChunksStoredTogether || !more)) storeTexts();
  }
  require(!index_.chunks.empty(), "{} is empty", paths_.front());
  if (storing.valid()) storing.get();

  for (int64_t i = 0, offset = 0; i < std::ssize(storedBytes); offset += storedBytes[i++]) {
    index_.chunks[i].offset = offset;
    index_.chunks[i].storedBytes = storedBytes[i];
  }
}

/// The file has no name while it is written, so a kill leaves nothing, except on file systems that lack O_TMPFILE.
void ChunkedCorpus::createFile() {
  std::string& cache = storage_.cachePath;
  fs::path folder = storage_.temporaryFolder;
  if (!cache.empty()) {
    unlink(cache.c_str());
    const fs::path own = fs::absolute(cache).parent_path();
    if (hasRoomFor(paths_, own)) {
      folder = own;
    } else {
      log::warn("[data] Too little room for {}; the corpus goes to {} for this run", cache, folder.string());
      cache.clear();
    }
  }
  file_ = Descriptor(open(folder.c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, 0666));
  if (file_.isOpen()) return;
  std::string name = cache.empty() ? (folder / "verso-corpus-XXXXXX").string() : cache;
  file_ = Descriptor(cache.empty() ? mkostemp(name.data(), O_CLOEXEC)
                                   : open(name.c_str(), O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, 0666));
  requireWritten(file_.isOpen());
  if (cache.empty()) unlink(name.c_str());
}

void ChunkedCorpus::store(const std::vector<std::string>& texts, std::vector<int64_t>& storedBytes) const {
  for (const std::string& text : texts) {
    const std::string frame = compressFrame(text);
    requireWritten(file_.writeAll(frame));
    storedBytes.push_back(std::ssize(frame));
  }
}

void ChunkedCorpus::finishCache() {
  const std::string index = bytes::pack(index_);
  const Footer footer{index_.chunks.back().offset + index_.chunks.back().storedBytes, std::ssize(index)};
  requireWritten(file_.writeAll(compressFrame(index)) && fdatasync(file_.number()) == 0 &&
                 file_.writeAll(bytes::pack(footer)));
  const std::string self = fmt::format("/proc/self/fd/{}", file_.number());
  const char* cache = storage_.cachePath.c_str();
  if (linkat(AT_FDCWD, self.c_str(), AT_FDCWD, cache, AT_SYMLINK_FOLLOW) != 0 && errno != EEXIST) return;
  log::info("[data] Keeping the corpus in {} ({} MB), so that a resume need not read it again", cache,
            (footer.indexOffset >> 20) + 1);
}

void ChunkedCorpus::requireWritten(bool succeeded) const {
  if (succeeded) return;
  const char* cause = std::strerror(errno);
  require(storage_.cachePath.empty(), "cannot write {}: {}; set corpus-cache to false", storage_.cachePath, cause);
  throw Error("cannot write a copy of the corpus into {}: {}; set tempdir to another folder", storage_.temporaryFolder,
              cause);
}

std::string ChunkedCorpus::readFrame(int64_t offset, int64_t storedBytes, int64_t textBytes) const {
  const auto isSize = [](int64_t bytes) { return bytes >= 0 && bytes <= kMaxIndexBytes; };
  if (isSize(storedBytes) && isSize(textBytes)) {
    std::string frame(storedBytes, '\0');
    std::string text(textBytes, '\0');
    if (pread(file_.number(), frame.data(), frame.size(), offset) == storedBytes && decompressFrame(frame, text))
      return text;
  }
  require(storage_.cachePath.empty(), "{} is damaged; delete it and run again", storage_.cachePath);
  throw Error("cannot read back the copy of the corpus in {}", storage_.temporaryFolder);
}

void ChunkedCorpus::read(size_t chunk, std::string& buffer, std::vector<Record>& records) const {
  const Chunk& place = index_.chunks[chunk];
  if (file_.isOpen()) buffer = readFrame(place.offset, place.storedBytes, place.textBytes);
  std::string_view text = file_.isOpen() ? buffer : texts_[chunk];
  for (int64_t line = place.firstLine; line < place.firstLine + place.lines; ++line) {
    size_t end = 0;
    for (size_t file = 0; file < paths_.size(); ++file) {
      end = text.find('\n', end) + 1;
      require(end > 0, "{} is damaged; delete it and run again", storage_.cachePath);
    }
    records.push_back({line, text.substr(0, end)});
    text.remove_prefix(end);
  }
}

std::vector<size_t> ChunkedCorpus::spreadChunks(size_t count) const {
  const size_t all = index_.chunks.size();
  std::vector<size_t> chunks(std::min(all, count));
  for (size_t i = 0; i < chunks.size(); ++i) chunks[i] = (2 * i + 1) * all / (2 * chunks.size());
  return chunks;
}

void ChunkedCorpus::visitFields(size_t chunk, const TextSource& source, const FieldsVisitor& visit) const {
  std::string buffer;
  std::vector<Record> records;
  read(chunk, buffer, records);
  std::vector<std::string_view> fields;
  for (const Record& record : records) {
    splitRecord(record.text, fields);
    if (source.splitIntoFields(fields).empty()) visit(record.line, fields);
  }
}

}  // namespace verso
