#pragma once

#include <span>

#include "config/config.h"
#include "data/batch.h"

namespace verso {

/// The tokenised training text.
struct TextSize {
  int64_t pairs = 0;
  double sourceTokens = 0;  ///< In a mean line, of all its sources.
  double targetTokens = 0;
  int64_t longTokens = 0;  ///< Nearly all lines are within this on every side.
  int sourceVocabulary = 0;
  int targetVocabulary = 0;
  int64_t validationLabels = 0;

  /// From a sample of a corpus of so many pairs. It leaves out the validation text.
  static TextSize of(const Batch& sample, int64_t pairs, const Vocabularies& vocabularies);

  double labelsInEpoch() const { return static_cast<double>(pairs) * targetTokens; }
};

/// The shape of a Transformer.
struct ModelSize {
  int width = 0;
  int innerWidth = 0;
  int encoderLayers = 0;
  int decoderLayers = 0;

  /// The shapes that a plan chooses from, the smallest first.
  static std::span<const ModelSize> ladder();
  static ModelSize of(const Config& config);

  /// Those of the layers, without the embeddings.
  double weights(const TextSize& text) const;
  // The arithmetic of training on one label: six operations for each weight that it uses.
  double layerFlops(const TextSize& text) const;
  double outputFlops(const TextSize& text) const { return 6.0 * width * text.targetVocabulary; }

 private:
  double encoderWeights() const { return encoderLayers * (4.0 * width + 2.0 * innerWidth) * width; }
  double decoderWeights(const TextSize& text) const;
};

}  // namespace verso
