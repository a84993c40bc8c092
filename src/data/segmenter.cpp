#include "data/segmenter.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <queue>
#include <utility>

#include "common/utf8.h"
#include "tensors/functional/random.h"

namespace verso {
namespace {

using Kind = PieceModel::Kind;

// SentencePiece's constants.
constexpr std::string_view kReplacementCharacter = "\uFFFD";
constexpr float kUnknownPenalty = 10;
constexpr float kUserDefinedScore = -0.1F;

size_t characterBytes(std::string_view text) {
  return std::clamp<size_t>(std::countl_one(static_cast<unsigned char>(text.front())), 1, text.size());
}

class Draws {
 public:
  explicit Draws(uint64_t key) : key_(random::key(key)) {}
  float next() { return random::uniform(random::key(key_++)); }

 private:
  uint64_t key_;
};

}  // namespace

Segmenter::Segmenter(PieceModel model) : model_(std::move(model)) {
  size_t bytes = 0;
  for (const PieceModel::Piece& piece : model_.pieces) bytes += piece.text.size();
  nodes_.resize(std::bit_ceil(bytes + bytes / 4 + 2));

  float leastScore = std::numeric_limits<float>::max();
  for (TokenId id = 0; id < std::ssize(model_.pieces); ++id) {
    const auto& [text, score, kind] = model_.pieces[id];
    if (text.empty()) continue;
    if (kind == Kind::Unknown) unknown_.piece = id;
    if (kind == Kind::Normal) leastScore = std::min(leastScore, score);
    if (const auto byte = byteOfPiece(text); byte && kind == Kind::Byte) bytePieces_[*byte] = id;
    const bool isUsable = kind == Kind::Normal || kind == Kind::UserDefined;
    if (!utf8::isText(text)) {  // It could end inside a character.
      hasUnusualPieces_ = true;
      continue;
    }
    if (kind == Kind::Unused || (!isUsable && characterBytes(text) == text.size())) hasUnusualPieces_ = true;
    if (!isUsable) continue;

    int32_t node = kRoot;
    for (const char byte : text) {
      const int32_t parent = std::exchange(node, static_cast<int32_t>(slotOf(node, byte)));
      if (nodes_[node].parent == kNowhere) nodes_[node] = {parent, byte};
    }
    nodes_[node].isUserDefined = kind == Kind::UserDefined;
    nodes_[node].piece = id;
    nodes_[node].score = kind == Kind::UserDefined ? kUserDefinedScore : score;
    if (kind == Kind::UserDefined) startsUserSymbol_[static_cast<unsigned char>(text.front())] = true;
  }
  unknown_.score = leastScore - kUnknownPenalty;
  model_.pieces = {};
}

bool Segmenter::isSupported() const {
  return model_.algorithm == PieceModel::Algorithm::Unigram || model_.algorithm == PieceModel::Algorithm::BytePairs;
}

/// Where that child is, or would be put.
size_t Segmenter::slotOf(int32_t parent, char byte) const {
  const uint64_t key = static_cast<uint64_t>(parent + 1) << 8 | static_cast<unsigned char>(byte);
  for (size_t slot = key * 0x9E3779B97F4A7C15ULL >> 32;; ++slot) {
    slot &= nodes_.size() - 1;
    const Node& node = nodes_[slot];
    if ((node.parent == parent && node.byte == byte) || node.parent == kNowhere) return slot;
  }
}

int32_t Segmenter::walk(int32_t node, std::string_view bytes) const {
  for (size_t i = 0; i < bytes.size() && node != kNowhere; ++i) {
    const size_t slot = slotOf(node, bytes[i]);
    node = nodes_[slot].parent == kNowhere ? kNowhere : static_cast<int32_t>(slot);
  }
  return node;
}

/// The length of the longest user-defined symbol that the text starts with, or 0.
size_t Segmenter::userSymbolAt(std::string_view text) const {
  size_t longest = 0;
  if (!startsUserSymbol_[static_cast<unsigned char>(text.front())]) return longest;
  int32_t node = kRoot;
  for (size_t i = 0; i < text.size() && (node = walk(node, text.substr(i, 1))) != kNowhere; ++i) {
    if (nodes_[node].isUserDefined) longest = i + 1;
  }
  return longest;
}

std::string Segmenter::normalise(std::string_view text) const {
  const std::string_view space = model_.escapesSpaces ? kSpaceMark : " ";
  const auto takeUnit = [&] {
    size_t taken = userSymbolAt(text);
    std::string_view unit = text.substr(0, taken);
    if (taken == 0) {
      const PieceModel::Replacement rule = model_.replacementFor(text);
      taken = rule.replaced > 0 ? rule.replaced : utf8::first(text).bytes;
      unit = rule.replaced > 0 ? rule.text : taken > 0 ? text.substr(0, taken) : kReplacementCharacter;
    }
    text.remove_prefix(std::max<size_t>(taken, 1));
    return unit;
  };

  std::string normal;
  normal.reserve(text.size() * 2);
  bool started = false;
  bool dropsSpaces = model_.removesExtraSpaces;
  while (!text.empty()) {
    std::string_view unit = takeUnit();
    if (!started && dropsSpaces && unit == " ") continue;
    if (!std::exchange(started, true) && model_.addsSpace && !model_.spaceIsSuffix) normal += space;
    while (dropsSpaces && unit.starts_with(' ')) unit.remove_prefix(1);
    for (const char byte : unit) byte == ' ' ? normal += space : normal += byte;
    if (!unit.empty()) dropsSpaces = model_.removesExtraSpaces && unit.back() == ' ';
  }
  while (model_.removesExtraSpaces && normal.ends_with(space)) normal.erase(normal.size() - space.size());
  if (started && model_.addsSpace && model_.spaceIsSuffix) normal += space;
  return normal;
}

/// Calls visit(start, end, node) for every piece that occurs in the text, in order of `start`. A character that is no
/// piece gets the unknown one.
template <class Visit>
void Segmenter::visitEdges(std::string_view text, const Visit& visit) const {
  const auto size = static_cast<int32_t>(text.size());
  for (int32_t start = 0, next = 0; start < size; start = next) {
    next = start + static_cast<int32_t>(characterBytes(text.substr(start)));
    bool isKnown = false;
    for (int32_t end = start + 1, at = kRoot; end <= size; ++end) {
      at = static_cast<int32_t>(slotOf(at, text[end - 1]));
      const Node& node = nodes_[at];
      if (node.parent == kNowhere) break;
      if (node.piece == kNoPiece) continue;
      visit(start, end, node);
      isKnown = isKnown || end == next;
    }
    if (!isKnown) visit(start, next, unknown_);
  }
}

// Scores are summed in float from the start of the sentence, as in the library, so they are its scores bit for bit.
std::optional<std::vector<Segmenter::Span>> Segmenter::bestPath(std::string_view text) const {
  struct Arrival {
    float score = 0;
    int32_t start = -1;
    TokenId piece = kNoPiece;
    bool isTied = false;
  };
  std::vector<Arrival> best(text.size() + 1);
  bool hasUserSymbol = false;
  visitEdges(text, [&](int32_t start, int32_t end, const Node& node) {
    const float score = best[start].score + node.score;
    hasUserSymbol = hasUserSymbol || node.isUserDefined;
    if (best[end].start < 0 || score > best[end].score) {
      best[end] = {score, start, node.piece};
    } else if (score == best[end].score) {
      best[end].isTied = true;
    }
  });
  if (hasUserSymbol) return std::nullopt;

  std::vector<Span> path;
  path.reserve(text.size() / 4);
  for (auto end = static_cast<int32_t>(text.size()); end > 0; end = best[end].start) {
    if (best[end].isTied) return std::nullopt;
    path.push_back({best[end].start, end, best[end].piece});
  }
  std::reverse(path.begin(), path.end());
  return path;
}

// Every place keeps one of the pieces that end there, each with its share of the weight of all paths to that place. So
// the path back from the end is drawn in proportion to its probability to the power alpha.
std::vector<Segmenter::Span> Segmenter::randomPath(std::string_view text, const Sampling& sampling) const {
  struct Arrival {
    double logWeight = 0;
    int32_t start = -1;
    TokenId piece = kNoPiece;
  };
  std::vector<Arrival> kept(text.size() + 1);
  Draws draws(sampling.key);
  visitEdges(text, [&](int32_t start, int32_t end, const Node& node) {
    Arrival arrival{kept[start].logWeight + double{sampling.alpha} * node.score, start, node.piece};
    if (kept[end].start >= 0) {
      const auto lead = static_cast<float>(arrival.logWeight - kept[end].logWeight);
      const float overLarger = 1 + std::exp(-std::abs(lead));  // The sum of the two weights over the larger.
      const double sum = std::max(arrival.logWeight, kept[end].logWeight) + std::log(overLarger);
      const bool drawsLarger = draws.next() * overLarger < 1;
      if (drawsLarger != (lead > 0)) arrival = kept[end];
      arrival.logWeight = sum;
    }
    kept[end] = arrival;
  });

  std::vector<Span> path;
  path.reserve(text.size() / 2);
  for (auto end = static_cast<int32_t>(text.size()); end > 0; end = kept[end].start)
    path.push_back({kept[end].start, end, kept[end].piece});
  std::reverse(path.begin(), path.end());
  return path;
}

/// Starts from characters, and joins the neighbours that make the best piece, the leftmost first, while any make one.
std::vector<Segmenter::Span> Segmenter::mergePairs(std::string_view text, const Sampling& sampling) const {
  /// Stored at the byte where it starts.
  struct Symbol {
    int32_t previous = -1;
    int32_t end = -1;  ///< -1 where none starts.
    int32_t node = kNowhere;
    bool isFrozen = false;
  };
  struct Merge {
    float score;
    int32_t start, middle, end, node;
    bool operator<(const Merge& other) const {
      return score != other.score ? score < other.score : start > other.start;
    }
  };
  const auto size = static_cast<int32_t>(text.size());
  std::vector<Symbol> symbols(size + 1);
  std::priority_queue<Merge> merges;
  const auto offerMergeAt = [&](int32_t middle) {
    const int32_t start = symbols[middle].previous;
    if (start < 0 || middle == size || symbols[start].isFrozen || symbols[middle].isFrozen) return;
    const int32_t end = symbols[middle].end;
    const int32_t node = walk(symbols[start].node, text.substr(middle, end - middle));
    if (node != kNowhere && nodes_[node].piece != kNoPiece) merges.push({nodes_[node].score, start, middle, end, node});
  };
  for (int32_t start = 0, previous = -1; start < size; previous = std::exchange(start, symbols[start].end)) {
    const size_t userBytes = userSymbolAt(text.substr(start));
    const std::string_view symbol = text.substr(start, userBytes > 0 ? userBytes : characterBytes(text.substr(start)));
    symbols[start] = {previous, start + static_cast<int32_t>(symbol.size()), walk(kRoot, symbol), userBytes > 0};
    offerMergeAt(start);
  }

  for (Draws draws(sampling.key); !merges.empty();) {
    const Merge merge = merges.top();
    merges.pop();
    if (symbols[merge.start].end != merge.middle || symbols[merge.middle].end != merge.end) continue;
    if (sampling.alpha > 0 && draws.next() < sampling.alpha) continue;
    symbols[merge.start].end = merge.end;
    symbols[merge.start].node = merge.node;
    symbols[merge.middle].end = -1;
    symbols[merge.end].previous = merge.start;
    offerMergeAt(merge.start);
    offerMergeAt(merge.end);
  }

  std::vector<Span> path;
  for (int32_t start = 0; start < size; start = symbols[start].end) {
    const int32_t node = symbols[start].node;
    const bool isPiece = node != kNowhere && nodes_[node].piece != kNoPiece;
    path.push_back({start, symbols[start].end, isPiece ? nodes_[node].piece : unknown_.piece});
  }
  return path;
}

/// Unknown characters become their bytes, or else one token for each run of them.
Tokens Segmenter::tokensOf(std::string_view text, const std::vector<Span>& spans) const {
  Tokens tokens;
  tokens.reserve(spans.size());
  for (const Span& span : spans) {
    const bool isUnknown = span.piece == unknown_.piece;
    if (isUnknown && model_.fallsBackToBytes) {
      for (int32_t i = span.start; i < span.end; ++i)
        tokens.push_back(bytePieces_[static_cast<unsigned char>(text[i])]);
    } else if (!isUnknown || tokens.empty() || tokens.back() != span.piece) {
      tokens.push_back(span.piece);
    }
  }
  return tokens;
}

std::optional<Tokens> Segmenter::best(std::string_view text) const {
  if (!isSupported() || hasUnusualPieces_) return std::nullopt;
  const std::string normal = normalise(text);
  const auto path = model_.algorithm == PieceModel::Algorithm::Unigram ? bestPath(normal) : mergePairs(normal, {});
  return path ? std::optional(tokensOf(normal, *path)) : std::nullopt;
}

Tokens Segmenter::sample(std::string_view text, const Sampling& sampling) const {
  const std::string normal = normalise(text);
  const bool isUnigram = model_.algorithm == PieceModel::Algorithm::Unigram;
  return tokensOf(normal, isUnigram ? randomPath(normal, sampling) : mergePairs(normal, sampling));
}

}  // namespace verso
