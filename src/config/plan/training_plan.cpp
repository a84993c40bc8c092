#include "config/plan/training_plan.h"

#include <algorithm>
#include <cmath>

#include "common/status_line.h"
#include "common/text.h"
#include "config/settings/model_type.h"
#include "config/settings/training_options.h"

namespace verso {
namespace {

// The laws. Each is a power of a size, written relative to a point at which it was measured.

/// A model pays only if it gets this many labels for each of its weights.
double labelsPerWeight(double weights) {
  return std::min(2.5 * std::pow(weights / 1e6, 0.45), 10.0);
}

/// A larger model would only learn the corpus by heart.
double mostWeights(double labelsInEpoch) {
  return std::max(3.2e6 * std::pow(labelsInEpoch / 470e3, 0.85), 1e6);
}

double mostEpochs(double labelsInEpoch) {
  return std::clamp(120 * std::pow(labelsInEpoch / 470e3, -0.3), 8.0, 250.0);
}

double dropoutFor(double epochs) {
  return std::round(100 * std::clamp(0.075 * std::log(epochs / 2), 0.0, 0.3)) / 100;
}

double labelsInBatch(double labels) {
  return 2000 * std::pow(labels / 2.3e6, 0.3);
}

double rateFor(int width, double updates) {
  return std::min(0.008 * std::sqrt(128.0 / width) * std::pow(updates / 1150, -0.2), 0.01);
}

constexpr double kEpochsForSampling = 15;
constexpr double kSamplingAlpha = 0.4;
/// The consistency loss takes over twice the time, so it is used only if that still leaves this many epochs.
constexpr double kEpochsForConsistency = 100;
constexpr double kConsistencyWeight = 5;
constexpr double kShareBeforeDecay = 0.2;
/// With a time budget, the line of the rate leaves room for a machine that is this much faster than it seemed.
constexpr double kRoomForSpeed = 2;
/// For the weights, their gradient, the optimizer's state and a checkpoint that is being written.
constexpr double kBytesPerWeight = 40;

std::string labelsText(double labels) {
  return fmt::format("{}t", std::llround(std::max(roughly(labels), 1.0)));
}

std::string roundNumber(double number) {
  return withCommas(std::llround(roughly(number)));
}

class TrainingPlanner {
 public:
  TrainingPlanner(Plan& plan, const TextSize& text, const Hardware& hardware, const Compute& compute)
      : plan_(plan), config_(plan.config()), text_(text), hardware_(hardware), compute_(compute) {}

  void chooseModel() {
    ModelSize chosen = shaped(ModelSize::ladder().front());
    const char* reason = "the largest that Verso plans";
    for (const ModelSize& rung : ModelSize::ladder()) {
      const ModelSize size = shaped(rung);
      const double weights = size.weights(text_);
      const double labels = std::min(compute_.flops / flopsOf(size, false), givenLabels());
      const char* obstacle = weights > mostWeights(text_.labelsInEpoch())  ? "a larger one would need more text"
                             : labels < weights * labelsPerWeight(weights) ? "a larger one would need more time"
                             : allWeights(size) * kBytesPerWeight > static_cast<double>(hardware_.memoryBytes)
                                 ? "a larger one would need more memory"
                                 : nullptr;
      if (obstacle != nullptr) {
        reason = obstacle;
        break;
      }
      chosen = size;
    }
    const int givenHeads = plan_.isOpen("transformer-heads") ? 1 : config_.integer("transformer-heads");
    plan_.choose("dim-emb", (int64_t{chosen.width} + givenHeads - 1) / givenHeads * givenHeads);
    plan_.choose("transformer-heads", headsFor(config_.integer("dim-emb")));
    plan_.choose("transformer-dim-ffn", chosen.innerWidth);
    if (hasSource()) plan_.choose("enc-depth", chosen.encoderLayers);
    plan_.choose("dec-depth", chosen.decoderLayers);
    if (typeOf(config_).decoder == Family::Recurrent) plan_.choose("dim-rnn", 2 * int64_t{chosen.width});
    size_ = ModelSize::of(config_);
    plan_.explain("Model",
                  fmt::format("{} of width {}, with {}{} layers", config_.text("type"), size_.width,
                              hasSource() ? fmt::format("{} + ", size_.encoderLayers) : "", size_.decoderLayers),
                  reason);
  }

  void chooseLength() {
    const double epochsWithConsistency =
        std::min(compute_.flops / flopsOf(size_, true), givenLabels()) / text_.labelsInEpoch();
    plan_.choose("consistency-weight", epochsWithConsistency >= kEpochsForConsistency ? kConsistencyWeight : 0);
    flopsPerLabel_ = flopsOf(size_, config_.number("consistency-weight") > 0);

    const bool hasLimit = std::isfinite(givenLabels());
    const double enough = hasLimit ? givenLabels() : mostEpochs(text_.labelsInEpoch()) * text_.labelsInEpoch();
    const double affordable = hasLimit && !compute_.hasBudget ? enough : compute_.flops / flopsPerLabel_;
    labels_ = std::max(std::min(enough, affordable), 1.0);
    const double end =
        std::clamp(compute_.hasBudget ? kRoomForSpeed * affordable : affordable, 10.0, std::max(enough, 10.0));
    if (const int64_t updates = givenUpdates(); updates > 0) {
      plan_.choose("lr-decay-linear", Values{fmt::format("{}u", updates / 5), fmt::format("{}u", updates)});
    } else {
      plan_.choose("lr-decay-linear", Values{labelsText(kShareBeforeDecay * end),
                                             hasLimit ? fmt::format("{:.0f}t", end) : labelsText(end)});
    }
    const char* reason = affordable < enough ? compute_.hasBudget
                                                   ? "that is what fits into time-budget"
                                                   : "a sensible time for this corpus; time-budget sets another"
                         : hasLimit          ? "the options set that limit"
                                             : "more would not help on this corpus";
    plan_.explain("Length",
                  fmt::format("about {} target tokens, {:.1f} epochs, in roughly {}", roundNumber(labels_),
                              roughly(epochs()), durationText(roughly(labels_ * secondsPerLabel()))),
                  reason);
  }

  void chooseRegularisation() {
    // In BPE, alpha has another meaning, so only a vocabulary that is known to be a unigram model is sampled.
    const bool isUnigram =
        std::ranges::count(config_.list("vocab-types"), "unigram") == static_cast<int64_t>(sideCount(config_)) &&
        config_.text("sentencepiece-options").find("model_type") == std::string::npos;
    plan_.choose("transformer-dropout", dropoutFor(epochs()));
    // A language model is measured by its probabilities, which smoothing and other segmentations would lower.
    plan_.choose("label-smoothing", hasSource() ? 0.1 : 0);
    if (hasSource() && isUnigram && epochs() >= kEpochsForSampling)
      plan_.choose("sentencepiece-alphas", Values(sideCount(config_), fmt::format("{}", kSamplingAlpha)));
    Values used{"dropout " + config_.text("transformer-dropout")};
    if (!config_.list("sentencepiece-alphas").empty()) used.emplace_back("subword sampling");
    if (config_.number("consistency-weight") > 0) used.emplace_back("a consistency loss");
    plan_.explain("Regularisers", join(used, ", "), "the more often a line is seen, the more of it is needed");
  }

  void chooseBatches() {
    constexpr double kLeastLabels = 200;
    constexpr double kLeastBatchesInEpoch = 20;
    const double wanted = std::max(labelsInBatch(labels_), hardware_.devices > 1 ? 2000.0 * hardware_.devices : 0);
    const double labels = std::max(std::min(wanted, text_.labelsInEpoch() / kLeastBatchesInEpoch), kLeastLabels);
    if (plan_.isOpen("mini-batch") && !config_.flag("mini-batch-fit")) {
      const double lines = labels / text_.targetTokens;
      plan_.choose("mini-batch-words", std::llround(roughly(lines * firstSideTokens())));
      plan_.choose("mini-batch", std::llround(std::max(roughly(lines), 1.0)));
    }
    const int words = config_.integer("mini-batch-words");
    const double lines = words > 0 ? words / firstSideTokens() : config_.integer("mini-batch");
    batchLabels_ = lines * text_.targetTokens;
    // Twice the long lines leaves room for sampled pieces, which are more.
    plan_.choose("max-length",
                 std::clamp<int64_t>(std::llround(roughly(2.0 * static_cast<double>(text_.longTokens))), 100, 1024));
    plan_.explain("Batches",
                  fmt::format("about {} target tokens, from lines of up to {}", roundNumber(batchLabels_),
                              config_.text("max-length")),
                  "a longer run gains from larger batches");
  }

  void chooseRate(bool isPretrained) {
    const double foreseen = std::max(labels_ / batchLabels_, 1.0);
    const auto given = static_cast<double>(givenUpdates());
    const double updates = given == 0 ? foreseen : compute_.hasBudget ? std::min(given, foreseen) : given;
    plan_.choose("learn-rate", roughly(rateFor(size_.width, updates) * (isPretrained ? 0.1 : 1)));
    plan_.choose("lr-warmup", std::llround(roughly(std::min(3 * std::sqrt(updates), 0.15 * updates))));
    plan_.explain("Rate",
                  fmt::format("{} after a warm-up of {}, then down to 0 at the end", config_.text("learn-rate"),
                              config_.text("lr-warmup")),
                  isPretrained ? "a trained model takes a tenth of the usual rate"
                               : "a wider model and a longer run take a lower one");
  }

  void choosePeriods() {
    constexpr double kShareForValidation = 0.04;
    constexpr double kSecondsBetweenSaves = 300;
    // The consistency loss makes a label of training dearer, and not one of validation.
    const double validation = static_cast<double>(text_.validationLabels) * (1 + config_.integer("beam-size")) *
                              flopsOf(size_, false) / flopsPerLabel_;
    const bool translates = hasSource() && (validation < 0.25 * labels_ || !compute_.hasBudget);
    plan_.choose("valid-metrics", translates ? Values{"chrf", "ce-mean-words", "bleu"} : Values{"ce-mean-words"});
    const double count = std::clamp(std::floor(kShareForValidation * labels_ / std::max(validation, 1.0)), 1.0, 20.0);
    // The end of a run is always validated, so the others fall between that and the start.
    plan_.choose("valid-freq", labelsText(count > 1 ? labels_ / (count - 0.5) : 2 * kRoomForSpeed * labels_));
    plan_.choose("save-freq",
                 labelsText(std::min(labels_ / 4.5,
                                     std::exp2(std::round(std::log2(kSecondsBetweenSaves / secondsPerLabel()))))));
    plan_.choose("disp-freq", labelsText(labels_ / 25));
    if (text_.validationLabels == 0) return plan_.explain("Validation", "none", "there is no text for it");
    const int heldOut = config_.list("valid-sets").empty() ? config_.integer("valid-held-out") : 0;
    plan_.explain(
        "Validation",
        fmt::format("{} {}{}", config_.text("valid-metrics"),
                    count > 1 ? fmt::format("about {} times", count) : "at the end",
                    heldOut > 0 ? fmt::format(", on {} lines held out of the corpus", withCommas(heldOut)) : ""),
        "more often would take time from training");
  }

 private:
  bool hasSource() const { return text_.sourceTokens > 0; }
  double epochs() const { return labels_ / text_.labelsInEpoch(); }
  double secondsPerLabel() const { return flopsPerLabel_ / compute_.flopsPerSecond; }
  /// mini-batch-words counts these.
  double firstSideTokens() const {
    return hasSource() ? text_.sourceTokens / typeOf(config_).sources : text_.targetTokens;
  }

  /// A language model has all its layers in the decoder.
  ModelSize shaped(ModelSize size) const {
    if (!hasSource()) size.decoderLayers += size.encoderLayers;
    return size;
  }

  double allWeights(const ModelSize& size) const {
    return size.weights(text_) + static_cast<double>(size.width) * (text_.sourceVocabulary + text_.targetVocabulary);
  }

  double flopsOf(const ModelSize& size, bool withConsistency) const {
    return withConsistency ? 2 * size.layerFlops(text_) + 3 * size.outputFlops(text_)
                           : size.layerFlops(text_) + size.outputFlops(text_);
  }

  /// Heads of width 32 in small models and 64 in others, or as near to that as the width allows.
  static int headsFor(int width) {
    int heads = std::max(width / (width < 256 ? 32 : 64), 1);
    while (width % heads != 0) --heads;
    return heads;
  }

  /// The first limit in updates that the user has set, or 0.
  int64_t givenUpdates() const {
    int64_t least = 0;
    for (const Amount& limit : givenLimits_) {
      if (limit.unit == Amount::Unit::Updates && limit.count > 0 && (least == 0 || limit.count < least))
        least = limit.count;
    }
    return least;
  }

  /// The first limit that the user has set, as labels. Infinite without any.
  double givenLabels() const {
    double least = INFINITY;
    for (const Amount& limit : givenLimits_) {
      const auto count = static_cast<double>(limit.count);
      // The second line solves count × labelsInBatch(labels) = labels.
      const double labels = limit.unit == Amount::Unit::Epochs    ? count * text_.labelsInEpoch()
                            : limit.unit == Amount::Unit::Updates ? std::pow(count * labelsInBatch(1), 1 / 0.7)
                                                                  : count;
      if (limit.count > 0) least = std::min(least, labels);
    }
    return least;
  }

  Plan& plan_;
  const Config& config_;
  const TextSize& text_;
  const Hardware& hardware_;
  const Compute& compute_;
  std::vector<Amount> givenLimits_ = limitsOf(config_);

  ModelSize size_;
  double flopsPerLabel_ = 0;
  double labels_ = 0;  ///< Of the whole run, as far as that can be foreseen.
  double batchLabels_ = 0;
};

}  // namespace

void planTraining(Plan& plan, const TextSize& text, const Hardware& hardware, const Compute& compute,
                  bool isPretrained) {
  TrainingPlanner planner(plan, text, hardware, compute);
  planner.chooseModel();
  planner.chooseLength();
  planner.chooseRegularisation();
  planner.chooseBatches();
  planner.chooseRate(isPretrained);
  planner.choosePeriods();
}

}  // namespace verso
