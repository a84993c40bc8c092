#include "data/survey.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "common/log.h"
#include "common/text.h"

namespace verso {
namespace {

constexpr int64_t kSampleBytes = 1 << 20;
constexpr size_t kSampleChunks = 128;

constexpr double kLargeShareSkipped = 0.1;
constexpr double kLargeShareUnknown = 0.05;

constexpr double kMarianLengthFactor = 3;
/// The limit covers this share of the targets, even if each were longer by the margin. The rest may be noise.
constexpr double kShareWithinLimit = 0.999;
constexpr double kLengthMargin = 1.25;

int64_t coveringNearlyAll(std::vector<double>& lengths) {
  const auto covered = lengths.begin() + static_cast<int64_t>(kShareWithinLimit * static_cast<double>(lengths.size()));
  std::ranges::nth_element(lengths, covered);
  return static_cast<int64_t>(std::ceil(std::max(*covered, 0.0)));
}

}  // namespace

EncodedRecords sampleOf(const ChunkedCorpus& corpus, TrainingText text, const Tokenizer& tokenizer) {
  const std::vector<size_t> chunks = corpus.spreadChunks(kSampleChunks);
  int64_t bytes = 0;
  for (const size_t chunk : chunks) bytes += corpus.chunks()[chunk].textBytes;
  const int64_t stride = bytes / kSampleBytes + 1;

  std::vector<std::string> buffers(chunks.size());
  std::vector<Record> records;
  for (size_t i = 0; i < chunks.size(); ++i) corpus.read(chunks[i], buffers[i], records);
  std::erase_if(records, [&](const Record& record) { return record.line % stride != 0; });

  text.alphas.clear();
  text.allCapsEvery = text.titleCaseEvery = 0;
  return SentenceEncoder(text, tokenizer, /*seed=*/0, {}).encode(records);
}

UnknownTokens::UnknownTokens(const Vocabularies& vocabularies, bool sourceGrows) {
  for (size_t side = sourceGrows ? 1 : 0; side < vocabularies.size(); ++side) {
    const char* name = side + 1 == vocabularies.size() ? "target" : side == 0 ? "source" : "second source";
    sides_.push_back({name, side, vocabularies[side]->unknownId()});
  }
}

void UnknownTokens::add(const Batch& batch) {
  for (Side& side : sides_) {
    const Tokens& tokens = batch.sides[side.index].tokens;
    side.tokens += std::ssize(tokens) - batch.size();
    side.unknown += std::ranges::count(tokens, side.unknownId);
  }
}

std::string UnknownTokens::text() const {
  std::vector<std::string> shares;
  shares.reserve(sides_.size());
  for (const Side& side : sides_)
    shares.push_back(
        fmt::format("{} of the {}'s{}", percent(side.share()), side.name, shares.empty() ? " tokens" : ""));
  return join(shares, " and ");
}

int64_t totalOf(const SkipCounts& skipped) {
  return std::accumulate(skipped.counts.begin(), skipped.counts.end(), int64_t{0});
}

std::string percent(double share) {
  return share > 0 && share < 1e-4 ? "under 0.01%" : fmt::format("{:g}%", std::round(share * 1e4) / 100);
}

void logSurvey(const EncodedRecords& sample, const TrainingText& text, const Tokenizer& tokenizer) {
  const int64_t skipped = totalOf(sample.skipped);
  const int64_t lines = skipped + sample.sentences.size();
  if (lines == 0) return;
  const auto shareOf = [&](int64_t count) { return static_cast<double>(count) / static_cast<double>(lines); };
  UnknownTokens unknown(tokenizer.vocabularies, text.keepsSourceText);
  unknown.add(sample.sentences);

  log::info("[data] Of {} sample lines, {} are skipped. Unknown are {}", withCommas(lines), percent(shareOf(skipped)),
            unknown.text());
  if (const double tooLong = shareOf(sample.skipped[Skip::TooLong]); tooLong > kLargeShareSkipped) {
    log::warn("[data] {} of the lines are longer than max-length {}; raise it to train on them", percent(tooLong),
              tokenizer.maxLength);
  }
  if (unknown.targetShare() > kLargeShareUnknown) {
    log::warn("[data] The model cannot learn to write {} of the target's tokens; use a vocabulary made for this text",
              percent(unknown.targetShare()));
  }
}

LengthLimit lengthLimitFor(const Batch& sample) {
  const bool hasSource = sample.sides.size() > 1;
  const Sentences& source = sample.sides.front();
  const Sentences& target = sample.target();
  const double ratio = static_cast<double>(target.tokens.size()) / static_cast<double>(source.tokens.size());
  const double factor = hasSource ? std::max(kMarianLengthFactor, std::ceil(2 * ratio)) : 0;

  std::vector<double> excess(sample.size());
  std::vector<double> sourceLengths(sample.size());
  for (size_t i = 0; i < excess.size(); ++i) {
    sourceLengths[i] = static_cast<double>(source[i].size());
    excess[i] = kLengthMargin * static_cast<double>(target[i].size()) - factor * sourceLengths[i];
  }
  return {factor, coveringNearlyAll(excess), hasSource ? coveringNearlyAll(sourceLengths) : 0};
}

}  // namespace verso
