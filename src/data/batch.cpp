#include "data/batch.h"

#include <algorithm>
#include <future>

namespace verso {
namespace {

constexpr size_t kLinesWorthAThread = 256;

bool comesFirst(const Example& a, const Example& b, SortBy sortBy) {
  const size_t streams = a.streams.size();
  for (size_t i = 0; i < streams; ++i) {
    const size_t stream = sortBy == SortBy::Source ? i : streams - 1 - i;
    if (a.streams[stream].size() != b.streams[stream].size())
      return a.streams[stream].size() > b.streams[stream].size();
  }
  return false;
}

}  // namespace

std::vector<Example> Tokenizer::encode(std::span<const int64_t> lines,
                                       const std::function<std::string_view(int64_t, size_t)>& textOf) const {
  std::vector<Example> examples(lines.size());
  const size_t parts = std::clamp<size_t>(lines.size() / kLinesWorthAThread, 1, threads);
  const auto encodePart = [&](size_t part) {
    for (size_t i = lines.size() * part / parts; i < lines.size() * (part + 1) / parts; ++i) {
      Example& example = examples[i];
      example.line = lines[i];
      for (size_t stream = 0; stream < vocabularies.size(); ++stream) {
        Tokens& tokens = example.streams.emplace_back(vocabularies[stream]->encode(textOf(lines[i], stream)));
        if (std::ssize(tokens) >= maxLength) {
          tokens.resize(maxLength - 1);
          example.cropped = true;
        }
        if (reversed) std::reverse(tokens.begin(), tokens.end());
        tokens.push_back(vocabularies[stream]->endId());
      }
    }
  };
  std::vector<std::future<void>> others;
  for (size_t part = 1; part < parts; ++part) others.push_back(std::async(std::launch::async, encodePart, part));
  encodePart(0);
  for (auto& other : others) other.get();
  return examples;
}

std::string Tokenizer::decode(Tokens target) const {
  if (reversed) std::reverse(target.begin(), target.end());
  return vocabularies.back()->decode(target);
}

void Sentences::add(std::span<const TokenId> sentence) {
  tokens.insert(tokens.end(), sentence.begin(), sentence.end());
  offsets.push_back(static_cast<int32_t>(tokens.size()));
}

Batch Batch::slice(int64_t first, int64_t count) const {
  Batch part{{lines.begin() + first, lines.begin() + first + count}, std::vector<Sentences>(streams.size())};
  for (size_t stream = 0; stream < streams.size(); ++stream) {
    for (int64_t i = first; i < first + count; ++i) part.streams[stream].add(streams[stream][i]);
  }
  if (!links.empty()) part.links.assign(links.begin() + first, links.begin() + first + count);
  if (!weights.empty())
    part.weights.assign(weights.begin() + target().offsets[first], weights.begin() + target().offsets[first + count]);
  return part;
}

std::vector<Batch> makeBatches(std::vector<Example> block, const BatchingSettings& settings) {
  if (settings.sortBy != SortBy::Nothing) {
    std::stable_sort(block.begin(), block.end(),
                     [&](const Example& a, const Example& b) { return comesFirst(a, b, settings.sortBy); });
  }
  const auto isFull = [&](const Batch& batch) {
    return settings.sourceTokens > 0 ? std::ssize(batch.streams[0].tokens) > settings.sourceTokens
                                     : batch.size() == settings.sentences;
  };
  std::vector<Batch> batches;
  for (const Example& example : block) {
    if (batches.empty() || isFull(batches.back()))
      batches.push_back({{}, std::vector<Sentences>(example.streams.size())});
    Batch& batch = batches.back();
    batch.lines.push_back(example.line);
    for (size_t stream = 0; stream < example.streams.size(); ++stream)
      batch.streams[stream].add(example.streams[stream]);
  }
  return batches;
}

}  // namespace verso
