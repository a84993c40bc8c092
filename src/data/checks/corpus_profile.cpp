#include "data/checks/corpus_profile.h"

#include <unicode/uchar.h>

#include <algorithm>
#include <unordered_map>

#include "common/utf8.h"
#include "data/checks/terms.h"

namespace verso {

CorpusProfile CorpusProfile::of(std::span<const Pair> sample, int64_t pairs) {
  constexpr size_t kPairsEnough = 4000;
  CorpusProfile profile{pairs};
  std::unordered_map<UChar32, std::array<double, 2>> letters;
  std::array<double, 2> allLetters{};
  const size_t count = std::min(sample.size(), kPairsEnough);
  const double share = 1 / static_cast<double>(std::max<size_t>(count, 1));
  for (size_t i = 0; i < count; ++i) {
    const Pair& pair = sample[i * sample.size() / count];
    if (pair.target.find('\t') != std::string_view::npos) profile.shareWithTabs += share;
    for (const int side : {0, 1}) {
      std::string_view text = side == 0 ? pair.source : pair.target;
      Side& means = side == 0 ? profile.source : profile.target;
      means.bytes += share * static_cast<double>(text.size());
      means.terms += share * static_cast<double>(termsOf(text).size());
      while (!text.empty()) {
        const auto [code, bytes] = utf8::first(text);
        text.remove_prefix(std::max<size_t>(bytes, 1));
        if (u_isalpha(static_cast<UChar32>(code)) == 0) continue;
        ++letters[u_tolower(static_cast<UChar32>(code))][side];
        ++allLetters[side];
      }
    }
  }
  for (const auto& [letter, counts] : letters)
    profile.sharedLetters +=
        std::min(counts[0] / std::max(allLetters[0], 1.0), counts[1] / std::max(allLetters[1], 1.0));
  return profile;
}

}  // namespace verso
