#include "search/beam_search.h"

#include <algorithm>
#include <limits>
#include <string_view>
#include <utility>

#include "common/error.h"
#include "data/piece_model.h"
#include "search/active_beams.h"

namespace verso {
namespace {

/// Sentences join once this share of the places is free. Joining sooner keeps the steps fuller, but runs the encoder on
/// fewer sentences and moves the others' sources more often.
constexpr int64_t kRefillShare = 4;

/// SentencePiece's pieces for the bytes <0x00> to <0x1F>, among them the newline.
bool isControlByte(std::string_view token) {
  return byteOfPiece(token).value_or(' ') < ' ';
}

}  // namespace

SpecialTokens::SpecialTokens(const Vocabulary& target, const SearchSettings& settings) : end(target.endId()) {
  for (TokenId id = 0; id < target.size(); ++id) {
    const std::string_view token = target.token(id);
    if (token.empty()) nameless.push_back(id);
    if (token.empty() || (id == target.unknownId() && !settings.allowUnknown) ||
        (isControlByte(token) && !settings.allowControlBytes)) {
      banned.push_back(id);
    }
  }
}

/// The sentences of one call that have not been delivered, and how many of them may be searched at once.
class BeamSearch::Waiting {
 public:
  using Sentence = std::pair<const Batch*, int64_t>;

  explicit Waiting(std::span<const Batch> batches) {
    for (const Batch& batch : batches) {
      for (int64_t i = 0; i < batch.size(); ++i) sentences_.emplace_back(&batch, i);
    }
    isDelivered_.resize(sentences_.size());
  }

  bool isEmpty() const { return next_ == sentences_.size(); }

  /// The sentences that should now join those that are running.
  std::span<const Sentence> take(int64_t running) {
    if (isEmpty()) return {};
    largestBatch_ = std::max(largestBatch_, sentences_[next_].first->size());
    const int64_t places = std::min(largestBatch_, mostThatFit_);
    const auto left = static_cast<int64_t>(sentences_.size() - next_);
    if (places - running < std::min(left, divideUp(places, kRefillShare))) return {};
    const auto count = static_cast<size_t>(std::min(left, places - running));
    return std::span(sentences_).subspan(std::exchange(next_, next_ + count), count);
  }

  void noteDelivered(const Sentence& sentence) {
    isDelivered_[std::lower_bound(sentences_.begin(), sentences_.end(), sentence) - sentences_.begin()] = true;
  }

  /// Has the sentences that were taken wait again, and from now on lets half as many run. Throws if one alone failed.
  void halve(const OutOfMemory& failure) {
    if (mostThatFit_ == 1) {
      const auto& [batch, sentence] = sentences_[std::max<size_t>(next_, 1) - 1];
      throw OutOfMemory("cannot translate line {}: {}", batch->lines[sentence] + 1, failure.what());
    }
    std::vector<Sentence> left;
    int64_t taken = 0;
    for (size_t i = 0; i < sentences_.size(); ++i) {
      if (isDelivered_[i]) continue;
      left.push_back(sentences_[i]);
      taken += i < next_ ? 1 : 0;
    }
    sentences_ = std::move(left);
    isDelivered_.assign(sentences_.size(), false);
    next_ = 0;
    mostThatFit_ = std::max<int64_t>(std::min(taken, mostThatFit_) / 2, 1);
  }

 private:
  std::vector<Sentence> sentences_;  ///< Sorted, since the batches lie in one array.
  std::vector<bool> isDelivered_;
  size_t next_ = 0;
  int64_t largestBatch_ = 0;
  int64_t mostThatFit_ = std::numeric_limits<int64_t>::max();
};

BeamSearch::BeamSearch(Graph& graph, std::vector<EnsembleMember> members, SpecialTokens tokens, SearchSettings settings)
    : graph_(graph), members_(std::move(members)), tokens_(std::move(tokens)), settings_(std::move(settings)) {
  require(!settings_.shortlist || !settings_.forcesPrefix, "BeamSearch: a prefix cannot be forced with a shortlist");
}

BeamSearch::~BeamSearch() = default;

void BeamSearch::translate(std::span<const Batch> batches, const Deliver& deliver) {
  // Memory can run out at any step, since the length of a translation is not known beforehand.
  for (Waiting waiting(batches); !waiting.isEmpty();) {
    try {
      return search(waiting, deliver);
    } catch (const OutOfMemory& failure) {
      waiting.halve(failure);
    }
  }
}

void BeamSearch::search(Waiting& waiting, const Deliver& deliver) {
  // Only a search that comes to its end leaves the beams fit for the next.
  std::unique_ptr<ActiveBeams> active =
      active_ ? std::move(active_) : std::make_unique<ActiveBeams>(graph_, members_, tokens_, settings_);
  const auto handOver = [&](Beam& beam) {
    waiting.noteDelivered({&beam.batch(), beam.sentence()});
    return deliver(beam.batch(), beam.sentence(), beam.takeTranslations());
  };
  for (bool isLast = false; !isLast;) {
    const int64_t running = active->running();
    ActiveBeams::Beams joining;
    for (const auto& [batch, sentence] : waiting.take(running)) {
      auto beam = std::make_shared<Beam>(*batch, sentence, settings_, tokens_.end, members_.size());
      if (!beam->isFinished()) {
        joining.push_back(std::move(beam));
      } else if (!handOver(*beam)) {
        return;
      }
    }
    isLast = running == 0 && joining.empty() && waiting.isEmpty();
    for (const auto& beam : active->step(joining)) {
      if (!handOver(*beam)) return;
    }
  }
  active_ = std::move(active);
}

std::vector<std::vector<Translation>> BeamSearch::translate(const Batch& sources) {
  std::vector<std::vector<Translation>> results(sources.size());
  translate({&sources, 1}, [&](const Batch& /*batch*/, int64_t sentence, std::vector<Translation> beam) {
    requireTranslations(beam);
    results[sentence] = std::move(beam);
    return true;
  });
  return results;
}

void BeamSearch::requireTranslations(const std::vector<Translation>& translations) const {
  require(!translations.empty(), "the model gives no finite probabilities; its weights are damaged or have diverged{}",
          graph_.workingType() == Type::Float16 ? ", or its values are too large for float16" : "");
}

}  // namespace verso
