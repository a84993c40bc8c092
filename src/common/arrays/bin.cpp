// Marian's .bin: a version and a count, then a record, a name and a shape for each array, and then their data, aligned
// so that the file can be mapped.

#include <algorithm>
#include <limits>
#include <utility>

#include "common/arrays/formats.h"
#include "common/error.h"

namespace verso {
namespace {

constexpr uint64_t kVersion = 1;
constexpr uint64_t kEncryptedVersion = 2;
constexpr int64_t kAlignment = 256;
constexpr uint64_t kMaxArrays = 1 << 20;
constexpr uint64_t kMaxRank = 32;

// A type's code is its class plus its size in bytes.
constexpr std::pair<char, uint64_t> kClasses[] = {{'i', 0x100}, {'u', 0x200}, {'f', 0x400}};
constexpr uint64_t kSizeBits = 0xFF;
constexpr uint64_t kPackedBit = 0x800;
constexpr uint64_t kIntgemmBits = 0x1F000;

struct Record {
  uint64_t nameBytes;  ///< With a NUL.
  uint64_t type;
  uint64_t rank;
  uint64_t dataBytes;  ///< With padding.
};

int64_t paddingAfter(int64_t bytes) {
  return (kAlignment - bytes % kAlignment) % kAlignment;
}

uint64_t typeCodeOf(const ArrayHeader& header) {
  const auto* found =
      std::find_if(std::begin(kClasses), std::end(kClasses), [&](const auto& one) { return one.first == header.kind; });
  if (found == std::end(kClasses)) throw Error("a .bin file cannot hold an array of type {}", header.type());
  return found->second + header.elementBytes;
}

/// Walks through a file, and never beyond its end.
class Cursor {
 public:
  explicit Cursor(const InputFile& file) : file_(file) {}

  /// Returns where the skipped elements start.
  int64_t skip(uint64_t count, size_t elementBytes = 1) {
    require(count <= (file_.size() - offset_) / elementBytes, "{} is truncated or damaged; copy or fetch it again",
            file_.path());
    return std::exchange(offset_, offset_ + static_cast<int64_t>(count * elementBytes));
  }

  template <class T>
  std::vector<T> take(uint64_t count) {
    const int64_t start = skip(count, sizeof(T));
    std::vector<T> values(count);
    file_.read(start, values.data(), offset_ - start);
    return values;
  }

  uint64_t number() { return take<uint64_t>(1)[0]; }

 private:
  const InputFile& file_;
  int64_t offset_ = 0;
};

class BinFile : public ArrayFile {
 public:
  explicit BinFile(std::shared_ptr<const InputFile> file) : file_(std::move(file)) {
    const std::string& path = file_->path();
    Cursor cursor(*file_);
    require(cursor.number() == kVersion, "{} is encrypted, which Verso does not implement; use the plain model", path);
    const uint64_t count = cursor.number();
    require(count <= kMaxArrays, "{} is damaged: it claims {} tensors", path, count);
    const std::vector<Record> records = cursor.take<Record>(count);

    std::vector<Item*> inOrder;
    for (const Record& record : records) {
      const std::vector<char> bytes = cursor.take<char>(record.nameBytes);
      const std::string name(bytes.begin(), std::find(bytes.begin(), bytes.end(), '\0'));
      const auto [item, isNew] = items_.emplace(name, Item{typeOf(record, name)});
      require(isNew && record.rank <= kMaxRank, "{} is damaged at the tensor {:.200}", path, name);
      inOrder.push_back(&item->second);
    }
    for (size_t i = 0; i < count; ++i) {
      const std::vector<int32_t> shape = cursor.take<int32_t>(records[i].rank);
      inOrder[i]->header.shape.assign(shape.begin(), shape.end());
    }
    cursor.skip(cursor.number());
    for (size_t i = 0; i < count; ++i) {
      inOrder[i]->offset = cursor.skip(records[i].dataBytes);
      require(inOrder[i]->header.fitsIn(static_cast<int64_t>(records[i].dataBytes)),
              "{} is damaged: tensor number {} has too few bytes for its shape", path, i + 1);
    }
  }

  std::set<std::string> names() const override {
    std::set<std::string> all;
    for (const auto& [name, item] : items_) all.insert(name);
    return all;
  }

  ArrayHeader header(const std::string& name) const override { return items_.at(name).header; }

  void read(const std::string& name, void* data, int64_t bytes) const override {
    file_->read(items_.at(name).offset, data, bytes);
  }

 private:
  struct Item {
    ArrayHeader header;
    int64_t offset = 0;
  };

  ArrayHeader typeOf(const Record& record, const std::string& name) const {
    for (const auto& [kind, code] : kClasses) {
      ArrayHeader header{kind, static_cast<int>(record.type & kSizeBits)};
      if ((record.type & ~kSizeBits) == code && header.hasKnownType()) return header;
    }
    require((record.type & (kPackedBit | kIntgemmBits)) == 0,
            "{} holds {} matrices, which Verso does not implement; use the float32 model that it was made from",
            file_->path(), (record.type & kPackedBit) != 0 ? "packed FBGEMM" : "intgemm");
    throw Error("{} is damaged: {:.200} has the type {:#x}", file_->path(), name, record.type);
  }

  std::shared_ptr<const InputFile> file_;
  std::map<std::string, Item> items_;
};

}  // namespace

bool isBin(std::string_view start) {
  return start.starts_with(bytesOf<uint64_t>(kVersion)) || start.starts_with(bytesOf<uint64_t>(kEncryptedVersion));
}

std::unique_ptr<ArrayFile> openBin(std::shared_ptr<const InputFile> file) {
  return std::make_unique<BinFile>(std::move(file));
}

void writeBin(OutputFile& file, const PendingArrays& arrays) {
  std::string records;
  std::string names;
  std::string shapes;
  for (const auto& [name, array] : arrays) {
    const ArrayHeader& header = array->header;
    records += bytesOf<uint64_t>(name.size() + 1, typeCodeOf(header), header.shape.size(),
                                 header.bytes() + paddingAfter(header.bytes()));
    names += name + '\0';
    for (const int64_t size : header.shape) {
      require(size <= std::numeric_limits<int32_t>::max(), "cannot write {}: {} is too long for a .bin; use .npz",
              file.path(), name);
      shapes += bytesOf<int32_t>(size);
    }
  }
  const std::string head = bytesOf<uint64_t>(kVersion, arrays.size()) + records + names + shapes;
  const int64_t padding = kAlignment - (std::ssize(head) + 8) % kAlignment;
  file.append(head + bytesOf<uint64_t>(padding) + std::string(padding, '\0'));

  for (const auto& [name, array] : arrays) {
    file.append(array->data().get(), array->header.bytes());
    file.append(std::string(paddingAfter(array->header.bytes()), '\0'));
  }
}

}  // namespace verso
