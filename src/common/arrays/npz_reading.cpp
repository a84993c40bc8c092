// An .npz is a ZIP archive of .npy arrays.

#include <fcntl.h>
#include <fmt/ranges.h>
#include <unistd.h>
#include <zip.h>

#include <algorithm>
#include <charconv>

#include "common/arrays/formats.h"
#include "common/error.h"
#include "common/text.h"

namespace verso {
namespace {

constexpr int64_t kMaxDeflateRatio = 1032;
constexpr uint32_t kMaxHeaderBytes = 1 << 12;

std::string_view between(std::string_view text, std::string_view key, char open, char close) {
  const size_t keyAt = text.find(key);
  const size_t begin = keyAt == std::string_view::npos ? keyAt : text.find(open, keyAt + key.size());
  if (begin == std::string_view::npos) return {};
  return text.substr(begin + 1, text.find(close, begin + 1) - begin - 1);
}

/// An open member whose header has been read.
class Member {
 public:
  Member(zip_t* archive, const zip_stat_t& status, int64_t fileBytes, std::string where) : where_(std::move(where)) {
    const bool stored = status.comp_method == ZIP_CM_STORE;
    require(stored || status.comp_method == ZIP_CM_DEFLATE, "{} has an unusual compression; save it with numpy.savez",
            where_);
    require(status.comp_size <= static_cast<uint64_t>(fileBytes) &&
                status.size <= status.comp_size * (stored ? 1 : kMaxDeflateRatio),
            "{} is damaged: it claims more bytes than the file has", where_);
    unread_ = static_cast<int64_t>(status.size);
    file_.reset(zip_fopen_index(archive, status.index, 0));
    if (file_ == nullptr) throw Error("{} cannot be read: {}", where_, zip_strerror(archive));
    parseHeader(readHeaderText());
  }

  const ArrayHeader& header() const { return header_; }

  void read(void* data, int64_t bytes) {
    require(bytes <= unread_ && (bytes == 0 || zip_fread(file_.get(), data, bytes) == bytes),
            "{} is damaged or cut short", where_);
    unread_ -= bytes;
  }

  /// The checksum is compared at the member's end, which padding can put beyond the data's.
  void verify() {
    char padding[4096];
    while (unread_ > 0) read(padding, std::min<int64_t>(unread_, sizeof padding));
    require(zip_fread(file_.get(), padding, 1) == 0,
            "{} is damaged: its checksum is wrong; copy or fetch the file again", where_);
  }

 private:
  std::string readHeaderText() {
    std::string start(8, '\0');
    read(start.data(), std::ssize(start));
    const char version = start[6];
    require(start.starts_with("\x93NUMPY") && version >= 1 && version <= 3, "{} is not a NumPy array", where_);
    uint32_t length = 0;
    read(&length, version == 1 ? 2 : 4);
    require(length <= kMaxHeaderBytes, "{} has a damaged header", where_);
    std::string text(length, '\0');
    read(text.data(), length);
    return text;
  }

  void parseHeader(const std::string& text) {
    const std::string_view type = between(text, "'descr'", '\'', '\'');
    if (type.size() == 3 && (type[0] == '<' || type[0] == '|'))
      header_ = {type == "|S1" ? 'i' : type[1], type[2] - '0'};
    require(header_.hasKnownType(), "{} has the type '{:.20}'; save it as float32", where_, type);
    require(text.find("True") == std::string::npos, "{} is in Fortran order; save it in C order", where_);
    for (const std::string_view size : splitAt(between(text, "'shape'", '(', ')'), ", ")) {
      require(std::from_chars(size.begin(), size.end(), header_.shape.emplace_back()).ec == std::errc{},
              "{} has a damaged shape", where_);
    }
    require(header_.fitsIn(unread_), "{} is damaged: its {} bytes cannot hold the shape {}", where_, unread_,
            header_.shape);
  }

  std::string where_;
  std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> file_{nullptr, zip_fclose};
  int64_t unread_ = 0;
  ArrayHeader header_{};
};

class NpzFile : public ArrayFile {
 public:
  explicit NpzFile(const InputFile& file) : path_(file.path()), fileBytes_(file.size()) {
    const int descriptor = fcntl(file.descriptor(), F_DUPFD_CLOEXEC, 0);
    archive_.reset(zip_fdopen(descriptor, 0, nullptr));  // If it succeeds, it takes the descriptor.
    if (archive_ == nullptr) close(descriptor);
    require(archive_ != nullptr && fileBytes_ > 0, "cannot read {}: it is truncated, or not an .npz or .bin file",
            path_);

    for (int64_t index = 0; index < zip_get_num_entries(archive_.get(), 0); ++index) {
      zip_stat_t status;
      require(zip_stat_index(archive_.get(), index, ZIP_FL_ENC_RAW, &status) == 0, "{} has a damaged directory", path_);
      std::string_view name = status.name;
      if (name.ends_with(".npy")) name.remove_suffix(4);
      members_.emplace(name, status);
    }
  }

  std::set<std::string> names() const override {
    std::set<std::string> all;
    for (const auto& [name, status] : members_) all.insert(name);
    return all;
  }

  ArrayHeader header(const std::string& name) const override { return open(name).header(); }

  void read(const std::string& name, void* data, int64_t bytes) const override {
    Member member = open(name);
    member.read(data, bytes);
    member.verify();
  }

  uint32_t checksum(const std::string& name) const override { return members_.at(name).crc; }

 private:
  Member open(const std::string& name) const {
    return {archive_.get(), members_.at(name), fileBytes_, fmt::format("{}: {:.200}", path_, name)};
  }

  std::string path_;
  int64_t fileBytes_;
  std::unique_ptr<zip_t, void (*)(zip_t*)> archive_{nullptr, zip_discard};
  std::map<std::string, zip_stat_t> members_;
};

}  // namespace

std::unique_ptr<ArrayFile> openNpz(const InputFile& file) {
  return std::make_unique<NpzFile>(file);
}

}  // namespace verso
