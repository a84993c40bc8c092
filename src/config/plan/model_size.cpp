#include "config/plan/model_size.h"

#include <algorithm>

namespace verso {

TextSize TextSize::of(const Batch& sample, int64_t pairs, const Vocabularies& vocabularies) {
  TextSize size{pairs};
  std::vector<int64_t> longest(sample.size());
  for (size_t side = 0; side < sample.sides.size(); ++side) {
    const Sentences& sentences = sample.sides[side];
    const bool isTarget = side + 1 == sample.sides.size();
    (isTarget ? size.targetTokens : size.sourceTokens) +=
        static_cast<double>(sentences.tokens.size()) / static_cast<double>(sample.size());
    (isTarget ? size.targetVocabulary : size.sourceVocabulary) += vocabularies[side]->size();
    for (size_t i = 0; i < longest.size(); ++i) longest[i] = std::max(longest[i], std::ssize(sentences[i]));
  }
  std::ranges::sort(longest);
  size.longTokens = longest[longest.size() * 999 / 1000];
  return size;
}

std::span<const ModelSize> ModelSize::ladder() {
  // Each has about twice the weights of the one before. The decoder is the shallower, since it sets the time of
  // decoding.
  static constexpr ModelSize kLadder[] = {{64, 192, 2, 2},   {96, 288, 3, 2},   {128, 384, 3, 2},  {160, 448, 4, 3},
                                          {192, 576, 4, 3},  {256, 768, 5, 3},  {320, 1024, 6, 3}, {384, 1536, 6, 4},
                                          {512, 2048, 6, 6}, {768, 3072, 6, 6}, {1024, 4096, 6, 6}};
  return kLadder;
}

ModelSize ModelSize::of(const Config& config) {
  return {config.integer("dim-emb"), config.integer("transformer-dim-ffn"), config.integer("enc-depth"),
          config.integer("dec-depth")};
}

double ModelSize::decoderWeights(const TextSize& text) const {
  const double attention = text.sourceTokens > 0 ? 8.0 * width : 4.0 * width;
  return decoderLayers * (attention + 2.0 * innerWidth) * width;
}

double ModelSize::weights(const TextSize& text) const {
  return (text.sourceTokens > 0 ? encoderWeights() : 0) + decoderWeights(text);
}

double ModelSize::layerFlops(const TextSize& text) const {
  return 6 * (encoderWeights() * text.sourceTokens / text.targetTokens + decoderWeights(text));
}

}  // namespace verso
