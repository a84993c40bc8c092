#include "data/checks/corpus_check.h"

#include <algorithm>
#include <cmath>
#include <deque>

#include "common/hash.h"
#include "common/status_line.h"
#include "common/utf8.h"
#include "data/checks/filter_fitting.h"

namespace verso {
namespace {

constexpr size_t kCheckedChunks = 2048;
constexpr int64_t kComparedBytes = 4 << 20;
constexpr double kMostShareInValidation = 0.2;
constexpr int64_t kPairsForEachHeldOut = 25;
constexpr int64_t kLeastHeldOut = 10;
constexpr int64_t kMostHeldOut = 1000;

/// What one pass over the corpus gathers.
struct Scan {
  Scan(const ChunkedCorpus& corpus, const TextSource& text) : chunks(corpus.spreadChunks(kCheckedChunks)) {
    int64_t bytes = 0;
    for (const size_t chunk : chunks) bytes += corpus.chunks()[chunk].textBytes;
    const size_t stride = bytes / kComparedBytes + 1;
    const auto logLength = [](std::string_view line) { return std::log(static_cast<float>(line.size() + 1)); };
    const auto startOfText = [](std::string_view line) {
      return static_cast<uint32_t>(Fnv1a().add(line.substr(0, 24)).value());
    };
    for (const size_t chunk : chunks) {
      corpus.visitFields(chunk, text, [&](int64_t line, std::span<const std::string_view> fields) {
        const Pair pair = Pair::of(line, text, fields);
        if (hashes.size() % stride == 0 && std::ranges::all_of(fields, utf8::isText))
          sample.push_back({line, texts.emplace_back(pair.source), texts.emplace_back(pair.target)});
        hashes.emplace_back(pair.hash(), line);
        lengths.push_back(
            {line, logLength(pair.source), logLength(pair.target), startOfText(pair.source), startOfText(pair.target)});
      });
    }
  }

  std::vector<size_t> chunks;
  std::vector<std::pair<uint64_t, int64_t>> hashes;  ///< With their lines.
  std::vector<LineLengths> lengths;
  std::vector<Pair> sample;
  std::deque<std::string> texts;  ///< Of the sample.
};

Finding duplicatesIn(std::vector<std::pair<uint64_t, int64_t>> hashes) {
  std::ranges::sort(hashes);
  std::vector<int64_t> repeats;
  for (size_t i = 1; i < hashes.size(); ++i) {
    if (hashes[i].first == hashes[i - 1].first) repeats.push_back(hashes[i].second);
  }
  std::ranges::sort(repeats);
  Finding found{.among = std::ssize(hashes)};
  for (const int64_t line : repeats) found.add(line);
  return found;
}

std::vector<uint64_t> hashesOf(const Corpus& validation) {
  std::vector<uint64_t> hashes(validation.size());
  for (int64_t line = 0; line < validation.size(); ++line) hashes[line] = Pair::of(line, validation).hash();
  std::ranges::sort(hashes);
  return hashes;
}

bool isMostlySwapped(const Corpus& validation, const Lexicon& lexicon) {
  const int64_t count = std::min<int64_t>(validation.size(), 1000);
  int64_t swapped = 0;
  for (int64_t line = 0; line < count; ++line) {
    const Pair pair = Pair::of(line, validation);
    swapped += lexicon.isSwapped({termsOf(pair.source), termsOf(pair.target)}) ? 1 : 0;
  }
  return 2 * swapped > count;
}

/// The sound pairs with the lowest hashes. So the choice does not depend on their order, and a pair that has been
/// trained on is never chosen because the corpus has grown.
class HeldOutPairs {
 public:
  explicit HeldOutPairs(int64_t wanted) : wanted_(wanted) {}

  void consider(const Pair& pair, std::span<const std::string_view> fields, const TextSource& text,
                const PairFilter& filter) {
    if (wanted_ == 0) return;
    const uint64_t hash = pair.hash();
    if (std::ssize(kept_) == wanted_ && hash > kept_.rbegin()->first) return;
    if (!std::ranges::all_of(fields, utf8::isText) || filter.flawOf(pair)) return;
    text.pick(fields, kept_[hash]);
    if (std::ssize(kept_) > wanted_) kept_.erase(kept_.rbegin()->first);
  }

  /// The sides of each, by its hash.
  const std::map<uint64_t, std::vector<std::string>>& kept() const { return kept_; }

 private:
  int64_t wanted_;
  std::map<uint64_t, std::vector<std::string>> kept_;
};

int64_t shareToHoldOut(int64_t lines) {
  const int64_t count = std::min(lines / kPairsForEachHeldOut, kMostHeldOut);
  return count < kLeastHeldOut ? 0 : count;
}

}  // namespace

void Finding::add(int64_t line) {
  if (++count <= static_cast<int64_t>(kLinesNamed)) firstLines.push_back(line);
}

CorpusCheck::CorpusCheck(const ChunkedCorpus& corpus, const TextSource& text, const std::optional<Corpus>& validation,
                         const CheckSettings& settings)
    : lines(corpus.size()), cleans(settings.cleans) {
  const StatusLine status("Checking the corpus");
  const Scan scan(corpus, text);
  duplicates = duplicatesIn(scan.hashes);
  if (validation) filter.validation = hashesOf(*validation);
  if (text.sides() > 1) {
    filter.slips = slips = findSlips(scan.lengths);
    fitFilter(filter, scan.sample);
    const auto isCopy = [](const Pair& pair) { return pair.source == pair.target; };
    isAllCopies = !scan.sample.empty() && std::ranges::all_of(scan.sample, isCopy);
    isValidationSwapped = validation && filter.hasTwoLanguages && isMostlySwapped(*validation, filter.lexicon);
  }

  std::vector<Pair> sound;
  for (const Pair& pair : scan.sample) {
    const std::optional<Skip> flaw = filter.flawOf(pair);
    if (!flaw) sound.push_back(pair);
    if (flaw == Skip::Swapped || flaw == Skip::Unrelated) flaws[*flaw].add(pair.line);
  }
  for (auto& [flaw, finding] : flaws) finding.among = std::ssize(scan.sample);

  const int64_t distinct = duplicates.among - duplicates.count;
  HeldOutPairs chosen(validation ? 0 : std::min(settings.heldOut.value_or(shareToHoldOut(distinct)), distinct / 2));
  for (const size_t chunk : scan.chunks) {
    corpus.visitFields(chunk, text, [&](int64_t line, std::span<const std::string_view> fields) {
      const Pair pair = Pair::of(line, text, fields);
      if (const std::optional<Skip> flaw = filter.plainFlawOf(pair)) {
        flaws[*flaw].add(line);
        flaws[*flaw].among = std::ssize(scan.hashes);
      }
      chosen.consider(pair, fields, text, filter);
    });
  }

  double shareLeftOut = 0;
  isValidationMeant = flaws.contains(Skip::Validation) && flaws[Skip::Validation].share() > kMostShareInValidation;
  for (const auto& [flaw, finding] : flaws) shareLeftOut += leavesOut(flaw) ? finding.share() : 0;
  const int64_t kept = std::llround((1 - shareLeftOut) * static_cast<double>(lines)) - std::ssize(chosen.kept());
  profile = CorpusProfile::of(sound.empty() ? scan.sample : sound, std::max<int64_t>(kept, 1));

  if (!cleans) filter = {};
  if (isValidationMeant) filter.validation.clear();
  for (const auto& [hash, sides] : chosen.kept()) {
    filter.validation.push_back(hash);
    heldOut.insert(heldOut.end(), sides.begin(), sides.end());
  }
  std::ranges::sort(filter.validation);
}

}  // namespace verso
