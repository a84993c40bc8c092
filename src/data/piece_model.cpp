#include "data/piece_model.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <cstdint>
#include <cstring>

#include "common/error.h"
#include "common/protobuf.h"

namespace verso {
namespace {

// The fields' numbers are those of sentencepiece_model.proto.
constexpr uint64_t kPiece = 1;
constexpr uint64_t kTrainer = 2;
constexpr uint64_t kNormaliser = 3;
constexpr uint64_t kSelfTest = 4;
constexpr uint64_t kDenormaliser = 5;
/// One of the field numbers that the format leaves to extensions, which SentencePiece passes over.
constexpr uint64_t kModelToken = 1000;

using enum protobuf::WireType;

struct Field {
  uint64_t number = 0;
  uint64_t value = 0;
  std::string_view bytes;
  std::string_view whole;  ///< With its tag and size.
};

void requireIntact(bool intact) {
  require(intact, "the SentencePiece model is damaged");
}

uint64_t takeVarint(std::string_view& message) {
  uint64_t value = 0;
  for (int shift = 0;; shift += 7) {
    requireIntact(!message.empty() && shift < 64);
    const auto byte = static_cast<unsigned char>(message.front());
    message.remove_prefix(1);
    value |= uint64_t{byte & 0x7FU} << shift;
    if (byte < 0x80) return value;
  }
}

std::vector<Field> fieldsOf(std::string_view message) {
  std::vector<Field> fields;
  while (!message.empty()) {
    const char* start = message.data();
    const uint64_t tag = takeVarint(message);
    const uint64_t type = tag & 7;
    requireIntact(type <= kSized || type == kFixed32);
    const uint64_t value = type == kVarint || type == kSized ? takeVarint(message) : 0;
    const uint64_t size = type == kVarint ? 0 : type == kSized ? value : type == kFixed64 ? 8 : 4;
    requireIntact(size <= message.size());
    fields.push_back({tag >> 3, value, message.substr(0, size), {start, message.data() + size}});
    message.remove_prefix(size);
  }
  return fields;
}

/// Word `index` of little-endian bytes, and 0 beyond them.
uint32_t wordAt(std::string_view bytes, size_t index) {
  uint32_t word = 0;
  if (index < bytes.size() / sizeof word) std::memcpy(&word, bytes.data() + index * sizeof word, sizeof word);
  return word;
}

std::string withoutFields(std::string_view message, std::initializer_list<uint64_t> numbers) {
  std::string result;
  for (const Field& field : fieldsOf(message)) {
    if (std::find(numbers.begin(), numbers.end(), field.number) == numbers.end()) result += field.whole;
  }
  return result;
}

PieceModel::Piece pieceFrom(std::string_view message) {
  PieceModel::Piece piece;
  for (const Field& field : fieldsOf(message)) {
    if (field.number == 1) piece.text = field.bytes;
    if (field.number == 2) piece.score = std::bit_cast<float>(wordAt(field.bytes, 0));
    if (field.number == 3) piece.kind = static_cast<PieceModel::Kind>(field.value);
  }
  return piece;
}

}  // namespace

std::optional<unsigned char> byteOfPiece(std::string_view token) {
  if (token.size() != std::string_view("<0xAB>").size() || !token.starts_with("<0x") || !token.ends_with('>'))
    return std::nullopt;
  unsigned char byte = 0;
  const bool isNumber = std::from_chars(&token[3], &token[5], byte, 16).ptr == &token[5];
  return isNumber ? std::optional(byte) : std::nullopt;
}

PieceModel PieceModel::parse(std::string_view message) {
  PieceModel model;
  for (const Field& part : fieldsOf(message)) {
    if (part.number == kPiece) model.pieces.push_back(pieceFrom(part.bytes));
    if (part.number == kModelToken) model.modelTokens.emplace_back(part.bytes);
    if (part.number != kTrainer && part.number != kNormaliser) continue;
    for (const Field& field : fieldsOf(part.bytes)) {
      const auto is = [&](uint64_t outer, uint64_t inner) { return part.number == outer && field.number == inner; };
      if (is(kTrainer, 3)) model.algorithm = static_cast<Algorithm>(field.value);
      if (is(kTrainer, 24)) model.spaceIsSuffix = field.value != 0;
      if (is(kTrainer, 35)) model.fallsBackToBytes = field.value != 0;
      if (is(kNormaliser, 2)) model.rules = field.bytes;
      if (is(kNormaliser, 3)) model.addsSpace = field.value != 0;
      if (is(kNormaliser, 4)) model.removesExtraSpaces = field.value != 0;
      if (is(kNormaliser, 5)) model.escapesSpaces = field.value != 0;
    }
  }
  requireIntact(model.rules.empty() || size_t{wordAt(model.rules, 0)} + sizeof(uint32_t) <= model.rules.size());
  return model;
}

std::string PieceModel::withModelTokens(std::string_view message, const std::vector<std::string>& tokens) {
  std::string result = withoutFields(message, {kModelToken});
  for (const std::string& token : tokens) result += protobuf::sizedField(kModelToken, token);
  return result;
}

std::string PieceModel::withoutTrainingText(std::string_view message) {
  constexpr uint64_t kInputPath = 1;
  constexpr uint64_t kOutputPath = 2;
  constexpr uint64_t kRulesPath = 6;
  std::string result;
  for (const Field& part : fieldsOf(message)) {
    if (part.number == kTrainer) {
      result += protobuf::sizedField(kTrainer, withoutFields(part.bytes, {kInputPath, kOutputPath}));
    } else if (part.number == kNormaliser || part.number == kDenormaliser) {
      result += protobuf::sizedField(part.number, withoutFields(part.bytes, {kRulesPath}));
    } else if (part.number != kSelfTest) {
      result += part.whole;
    }
  }
  return result;
}

// The trie is a double array of 32-bit units. A unit has its byte in the low 8 bits, then a bit that tells whether a
// rule ends here, one that scales the offset, and the offset of its children. A unit with the top bit holds a value.
PieceModel::Replacement PieceModel::replacementFor(std::string_view text) const {
  constexpr uint32_t kHoldsValue = 1U << 31;
  const auto childOffset = [](uint32_t unit) { return unit >> 10 << ((unit & 0x200) != 0 ? 8 : 0); };
  Replacement longest;
  if (rules.empty()) return longest;
  const std::string_view all = std::string_view(rules).substr(sizeof(uint32_t));
  const std::string_view trie = all.substr(0, wordAt(rules, 0));
  size_t children = childOffset(wordAt(trie, 0));
  for (size_t length = 1; length <= text.size(); ++length) {
    const auto byte = static_cast<unsigned char>(text[length - 1]);
    const uint32_t unit = wordAt(trie, children ^ byte);
    if ((unit & (kHoldsValue | 0xFF)) != byte) break;
    children ^= byte ^ childOffset(unit);
    if ((unit & 0x100) == 0) continue;
    const std::string_view start =
        all.substr(std::min(trie.size() + (wordAt(trie, children) & ~kHoldsValue), all.size()));
    longest = {start.substr(0, start.find('\0')), length};
  }
  return longest;
}

}  // namespace verso
