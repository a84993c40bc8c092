#include "data/checks/pair.h"

#include <cmath>

#include "common/hash.h"
#include "common/text.h"
#include "tensors/functional/random.h"

namespace verso {

Pair Pair::of(int64_t line, const TextSource& text, std::span<const std::string_view> fields) {
  const auto sideAt = [&](size_t i) { return trimmed(withoutByteOrderMark(fields[text.fieldOf(i)])); };
  return {line, text.sides() > 1 ? sideAt(0) : "", sideAt(text.textFields() - 1)};
}

Pair Pair::of(int64_t line, const Corpus& corpus) {
  const std::string_view target = corpus.text(line, corpus.sides() - 1);
  // A side that joins several fields ends with the last of them.
  return {line, corpus.sides() > 1 ? trimmed(corpus.text(line, 0)) : "",
          trimmed(target.substr(target.rfind('\n') + 1))};
}

uint64_t Pair::hash() const {
  return random::mix64(Fnv1a().add(source).add("\n").add(target).value());
}

float Pair::logRatio() const {
  constexpr float kDamping = 10;
  return std::log((static_cast<float>(target.size()) + kDamping) / (static_cast<float>(source.size()) + kDamping));
}

}  // namespace verso
