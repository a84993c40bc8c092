#include "metrics/text_metrics.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <span>

#include "data/unicode.h"

namespace verso {
namespace {

constexpr size_t kBleuOrders = 4;

double sharedNgrams(const Units& hypothesis, const Units& reference, size_t order) {
  auto available = reference.ngrams(order);
  int shared = 0;
  for (const auto& [ngram, count] : hypothesis.ngrams(order)) shared += std::min(count, available[ngram]);
  return shared;
}

/// With exponential smoothing.
double bleuOf(std::span<const TextMetric::Order> orders) {
  if (orders.front().shared == 0 || orders.back().hypothesis == 0) return 0;
  double logPrecision = 0;
  double pseudoCount = 1;  // Each order without a match gets half of the one before.
  for (const TextMetric::Order& order : orders) {
    if (order.shared == 0) pseudoCount /= 2;
    logPrecision += std::log((order.shared > 0 ? order.shared : pseudoCount) / order.hypothesis) / kBleuOrders;
  }
  return 100 * std::exp(logPrecision + std::min(0.0, 1 - orders[0].reference / orders[0].hypothesis));
}

/// Recall weighs twice as much as precision.
double chrfOf(std::span<const TextMetric::Order> orders) {
  double precision = 0;
  double recall = 0;
  double used = 0;
  for (const TextMetric::Order& order : orders) {
    if (order.hypothesis == 0) continue;
    precision += order.shared / order.hypothesis;
    recall += order.shared / order.reference;
    ++used;
  }
  return precision > 0 ? 100 * 5 * precision * recall / (4 * precision + recall) / used : 0;
}

}  // namespace

TextMetric::Counts& TextMetric::Counts::operator+=(const Counts& other) {
  for (size_t i = 0; i < orders.size(); ++i) {
    orders[i].hypothesis += other.orders[i].hypothesis;
    orders[i].reference += other.orders[i].reference;
    orders[i].shared += other.orders[i].shared;
  }
  return *this;
}

const char* TextMetric::name() const {
  return kind_ == Kind::Bleu ? "BLEU" : kind_ == Kind::Chrf ? "chrF" : "exact";
}

std::string TextMetric::settings() const {
  if (kind_ == Kind::Bleu) return fmt::format("case:mixed|eff:no|tok:{}|smooth:exp", nameOf(tokenizer_));
  return kind_ == Kind::Chrf ? "case:mixed|eff:yes|nc:6|nw:0|space:no" : "";
}

TextMetric::Counts TextMetric::count(std::string_view hypothesis, std::string_view reference) const {
  Counts counts;
  if (kind_ == Kind::ExactLines) {
    const bool isEqual = unicode::composed(stripped(hypothesis)) == unicode::composed(stripped(reference));
    counts.orders[0] = {1, 1, isEqual ? 1.0 : 0.0};
    return counts;
  }
  const Units own = tokensOf(hypothesis, tokenizer_);
  const Units wanted = tokensOf(reference, tokenizer_);
  for (size_t order = 1; order <= (kind_ == Kind::Bleu ? kBleuOrders : counts.orders.size()); ++order) {
    if (kind_ == Kind::Chrf && wanted.count(order) == 0) break;
    counts.orders[order - 1] = {own.count(order), wanted.count(order), sharedNgrams(own, wanted, order)};
  }
  return counts;
}

double TextMetric::score(const Counts& total) const {
  if (kind_ == Kind::Bleu) return bleuOf(std::span(total.orders).first(kBleuOrders));
  if (kind_ == Kind::Chrf) return chrfOf(total.orders);
  return 100 * total.orders[0].shared / std::max(total.orders[0].reference, 1.0);
}

double TextMetric::score(const std::vector<std::string>& hypotheses, const std::vector<std::string>& references) const {
  Counts total;
  for (size_t line = 0; line < hypotheses.size(); ++line) total += count(hypotheses[line], references[line]);
  return score(total);
}

}  // namespace verso
