#pragma once

#include "data/training_batches.h"

namespace verso {

struct TrainingData {
  Vocabularies vocabularies;
  /// Optional. It stands in for the source's vocabulary, which then only tells the lengths of sentences.
  std::shared_ptr<GrowingVocabulary> growing;
  std::unique_ptr<TrainingBatches> batches;
  std::optional<Corpus> validation;
  Tokenizer validationTokenizer;  ///< With the growing vocabulary, if there is one.
};

}  // namespace verso
