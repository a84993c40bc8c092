#pragma once

#include "data/batch.h"

namespace verso {

/// A source line that is too long to be translated whole, as parts that can be translated one by one: its sentences,
/// and halves of those that are still too long.
struct LongLine {
  LongLine(std::string_view text, const Tokenizer& tokenizer);

  std::vector<Tokens> parts;  ///< In reading order, each as the model takes it. There is at least one.
  size_t tagTokens = 0;       ///< Every part repeats these of the line's language tags, such as >>deu<<.

  /// Whether a source is too long for the model, or has several sentences and is longer than those it was trained on.
  static bool isNeeded(std::string_view text, const Example& whole, const Tokenizer& tokenizer);
};

}  // namespace verso
