#pragma once

#include "data/vocabulary.h"

namespace verso {

/// Where the weights of each token of a vocabulary come from, in a model that was trained with another vocabulary.
/// A token that both have keeps its own. A new one gets the mean of the old tokens that spell it, or else of all.
class TokenMapping {
 public:
  TokenMapping(const Vocabulary& old, const Vocabulary& current);

  int oldSize() const { return oldSize_; }
  int64_t keptTokens() const { return kept_; }
  int64_t speltTokens() const { return spelt_; }

  enum class Layout { TokensAreRows, TokensAreColumns };
  /// A row of `width` values for each current token, from a matrix with as many for each old one.
  std::vector<float> apply(const std::vector<float>& old, Layout layout, int64_t width) const;

  bool operator==(const TokenMapping&) const = default;

 private:
  int oldSize_;
  std::vector<Tokens> sources_;  ///< Empty for the mean of all.
  Tokens oldTokens_;             ///< The ids that have a token.
  int64_t kept_ = 0;
  int64_t spelt_ = 0;
};

}  // namespace verso
