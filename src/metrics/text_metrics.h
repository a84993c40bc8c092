#pragma once

#include <array>

#include "metrics/units.h"

namespace verso {

/// A score from 0 to 100 for a corpus against one reference. It depends only on counts that add up over the lines.
class TextMetric {
 public:
  /// For n-grams of one length.
  struct Order {
    double hypothesis = 0;
    double reference = 0;
    double shared = 0;
  };
  struct Counts {
    std::array<Order, 6> orders;

    Counts& operator+=(const Counts& other);
  };

  // The first two are sacreBLEU's, with its default settings.
  static TextMetric bleu(BleuTokenizer tokenizer) { return {Kind::Bleu, tokenizer}; }
  static TextMetric chrf() { return {Kind::Chrf, BleuTokenizer::Characters}; }
  /// The share of the lines that equal their reference, apart from white space at the ends and from Unicode's forms.
  static TextMetric exactLines() { return {Kind::ExactLines, BleuTokenizer::None}; }

  const char* name() const;
  /// The fields of sacreBLEU's signature that describe the metric. Empty for one that sacreBLEU lacks.
  std::string settings() const;

  Counts count(std::string_view hypothesis, std::string_view reference) const;
  double score(const Counts& total) const;
  double score(const std::vector<std::string>& hypotheses, const std::vector<std::string>& references) const;

 private:
  enum class Kind { Bleu, Chrf, ExactLines };

  TextMetric(Kind kind, BleuTokenizer tokenizer) : kind_(kind), tokenizer_(tokenizer) {}

  Kind kind_;
  BleuTokenizer tokenizer_;
};

}  // namespace verso
