#include "search/beam_search.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "common/error.h"

#include "graph/search_ops.h"

namespace verso {
namespace {

/// SentencePiece's pieces for the bytes <0x00> to <0x1F>, among them the newline.
bool isControlByte(std::string_view token) {
  return token.size() == 6 && (token.starts_with("<0x0") || token.starts_with("<0x1")) && token.ends_with('>');
}

/// The hypotheses of one batch.
class Beams {
 public:
  Beams(const Sentences& sources, const SearchSettings& settings, TokenId endId)
      : sources_(sources), settings_(settings), endId_(endId), finished_(sources.offsets.size() - 1) {
    for (int sentence = 0; sentence < std::ssize(finished_); ++sentence) {
      if (sources[sentence].size() == 1) {
        finished_[sentence].resize(settings.beamSize);  // An empty line translates to an empty line.
      } else {
        live_.push_back({sentence});
        liveNodes_.push_back(-1);
      }
    }
  }

  const std::vector<Continuation>& live() const { return live_; }

  /// Takes each live hypothesis's best next tokens, `beamSize` of them in a row, and keeps each sentence's best.
  void advance(const Tokens& tokens, const std::vector<float>& logProbabilities, AlignmentRows alignment) {
    ++length_;
    alignments_.push_back(std::move(alignment));
    const std::vector<Continuation> parents = std::exchange(live_, {});
    const std::vector<int> parentNodes = std::exchange(liveNodes_, {});
    std::vector<std::pair<float, int>> candidates;  // The negated path score, and the index into `tokens`.
    for (int parent = 0; parent < std::ssize(parents);) {
      const int sentence = parents[parent].sentence;
      candidates.clear();
      for (; parent < std::ssize(parents) && parents[parent].sentence == sentence; ++parent) {
        const float path = parentNodes[parent] < 0 ? 0.0F : nodes_[parentNodes[parent]].pathScore;
        for (int i = parent * settings_.beamSize; i < (parent + 1) * settings_.beamSize; ++i) {
          if (tokens[i] >= 0 && std::isfinite(logProbabilities[i]))
            candidates.emplace_back(-(path + logProbabilities[i]), i);
        }
      }
      require(!candidates.empty(), "the model gives no finite probabilities; its weights are damaged or have diverged");
      const auto slots = std::min(std::ssize(candidates), settings_.beamSize - std::ssize(finished_[sentence]));
      std::partial_sort(candidates.begin(), candidates.begin() + slots, candidates.end());
      for (const auto& [negatedScore, i] : std::span(candidates).first(slots)) {
        const int chosenParent = i / settings_.beamSize;
        extend({sentence, chosenParent, tokens[i]},
               {parentNodes[chosenParent], chosenParent, tokens[i], logProbabilities[i], -negatedScore});
      }
    }
  }

  std::vector<std::vector<Translation>> results() && {
    for (std::vector<Translation>& translations : finished_) {
      std::stable_sort(translations.begin(), translations.end(),
                       [](const Translation& a, const Translation& b) { return a.score > b.score; });
    }
    return std::move(finished_);
  }

 private:
  /// Hypotheses share their beginnings in a tree.
  struct Node {
    int previous;
    int row;  ///< Its parent's, in the step that made it.
    TokenId token;
    float tokenScore;
    float pathScore;
  };

  void extend(const Continuation& hypothesis, const Node& node) {
    nodes_.push_back(node);
    const int index = static_cast<int>(nodes_.size()) - 1;
    const float limit = settings_.maxLengthFactor * static_cast<float>(sources_[hypothesis.sentence].size());
    if (node.token == endId_ || static_cast<float>(length_) >= limit) {
      finished_[hypothesis.sentence].push_back(trace(index, sources_[hypothesis.sentence].size()));
    } else {
      live_.push_back(hypothesis);
      liveNodes_.push_back(index);
    }
  }

  Translation trace(int last, size_t sourceLength) const {
    Translation translation{{std::vector<float>(length_), SoftAlignment(alignments_[0] ? length_ : 0)},
                            Tokens(length_),
                            nodes_[last].pathScore};
    for (int node = last, position = length_ - 1; node >= 0; node = nodes_[node].previous, --position) {
      translation.tokens[position] = nodes_[node].token;
      translation.tokenScores[position] = nodes_[node].tokenScore;
      if (alignments_[position])
        translation.alignment[position] = alignments_[position].row(nodes_[node].row, sourceLength);
    }
    if (translation.tokens.back() == endId_) translation.tokens.pop_back();
    const auto length = static_cast<float>(length_);
    translation.score =
        (translation.logProbability - settings_.wordPenalty * length) / std::pow(length, settings_.lengthExponent);
    return translation;
  }

  const Sentences& sources_;
  const SearchSettings& settings_;
  TokenId endId_;
  int length_ = 0;
  std::vector<Node> nodes_;
  std::vector<AlignmentRows> alignments_;  ///< One for each step.
  std::vector<Continuation> live_;
  std::vector<int> liveNodes_;
  std::vector<std::vector<Translation>> finished_;
};

}  // namespace

BeamSearch::BeamSearch(const Model& model, const Vocabulary& target, const SearchSettings& settings)
    : model_(model), settings_(settings), endId_(target.endId()) {
  for (TokenId id = 0; id < target.size(); ++id) {
    const std::string_view token = target.token(id);
    if (token.empty() || (id == target.unknownId() && !settings.allowUnknown) ||
        (isControlByte(token) && !settings.allowControlBytes)) {
      banned_.push_back(id);
    }
  }
}

std::vector<std::vector<Translation>> BeamSearch::translate(Graph& graph, const Batch& sources) const {
  graph.reset(Graph::Mode::Inference);
  const std::unique_ptr<Decoding> decoding = model_.startDecoding(graph, sources);
  graph.run();

  const OutputLayer output = model_.outputLayer();
  Beams beams(sources.streams[0], settings_, endId_);
  while (!beams.live().empty()) {
    graph.reset(Graph::Mode::Inference);
    const Prediction prediction = decoding->step(graph, beams.live());
    const ops::BestTokens best =
        ops::bestTokens(graph, prediction.states, output.weights, output.bias, settings_.beamSize, banned_);
    graph.keep(best.tokens);
    graph.keep(best.logProbabilities);
    graph.run();
    beams.advance(download<TokenId>(graph.backend(), graph.result(best.tokens)),
                  download<float>(graph.backend(), graph.result(best.logProbabilities)),
                  AlignmentRows(graph, prediction.alignment));
  }
  return std::move(beams).results();
}

}  // namespace verso
