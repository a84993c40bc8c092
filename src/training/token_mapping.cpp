#include "training/token_mapping.h"

#include <algorithm>
#include <unordered_map>

namespace verso {
namespace {

using Ids = std::unordered_map<std::string_view, TokenId>;

/// Keeps the time for a very long token in proportion to its length.
constexpr size_t kMaxPieceBytes = 64;

/// The longest piece that fits, again and again. Empty if that does not reach the end.
Tokens spell(std::string_view text, const Ids& ids) {
  Tokens pieces;
  while (!text.empty()) {
    size_t length = std::min(text.size(), kMaxPieceBytes);
    while (length > 0 && !ids.contains(text.substr(0, length))) --length;
    if (length == 0) return {};
    pieces.push_back(ids.at(text.substr(0, length)));
    text.remove_prefix(length);
  }
  return pieces;
}

}  // namespace

TokenMapping::TokenMapping(const Vocabulary& old, const Vocabulary& current)
    : oldSize_(old.size()), sources_(current.size()) {
  Ids ids;
  for (TokenId id = 0; id < old.size(); ++id) {
    if (old.token(id).empty()) continue;
    ids.emplace(old.token(id), id);
    oldTokens_.push_back(id);
  }
  // A SentencePiece model may spell these two in its own way.
  ids[current.token(current.endId())] = old.endId();
  ids[current.token(current.unknownId())] = old.unknownId();

  for (TokenId id = 0; id < current.size(); ++id) {
    if (const auto known = ids.find(current.token(id)); known != ids.end()) {
      sources_[id] = {known->second};
      ++kept_;
    } else {
      sources_[id] = spell(current.token(id), ids);
      spelt_ += sources_[id].empty() ? 0 : 1;
    }
  }
}

std::vector<float> TokenMapping::apply(const std::vector<float>& old, Layout layout, int64_t width) const {
  const int64_t tokenStride = layout == Layout::TokensAreRows ? width : 1;
  const int64_t valueStride = layout == Layout::TokensAreRows ? 1 : oldSize_;
  const auto meanOf = [&](const Tokens& tokens) {
    std::vector<double> mean(width);
    for (const TokenId token : tokens) {
      for (int64_t i = 0; i < width; ++i) mean[i] += old[token * tokenStride + i * valueStride];
    }
    for (double& value : mean) value /= static_cast<double>(tokens.size());
    return mean;
  };

  const std::vector<double> meanOfAll = meanOf(oldTokens_);
  std::vector<float> rows;
  rows.reserve(sources_.size() * width);
  for (const Tokens& sources : sources_) {
    const std::vector<double> row = sources.empty() ? meanOfAll : meanOf(sources);
    rows.insert(rows.end(), row.begin(), row.end());
  }
  return rows;
}

}  // namespace verso
