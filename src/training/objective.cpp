#include "training/objective.h"

#include <algorithm>

#include "graph/row_ops.h"
#include "models/embedding.h"
#include "tensors/functional/random.h"

namespace verso {
namespace {

std::vector<ops::PackedLink> packedLinks(const Batch& batch) {
  std::vector<ops::PackedLink> links;
  for (size_t sentence = 0; sentence < batch.links.size(); ++sentence) {
    const int32_t firstRow = batch.target().offsets[sentence];
    for (const Link& link : batch.links[sentence]) links.push_back({firstRow + link.target, link.source});
  }
  return links;
}

}  // namespace

Objective::Objective(const ObjectiveSettings& settings, const Batch& whole) : settings_(settings) {
  const auto labels = static_cast<double>(whole.target().tokens.size());
  double links = 0;
  for (const std::vector<Link>& ofSentence : whole.links) links += static_cast<double>(ofSentence.size());
  const double weight = links > 0 ? settings.alignmentWeight : 0;
  const double weightPerLink = weight / std::max(links, 1.0);

  switch (settings.combination) {
    case ObjectiveSettings::Combination::Sum:
      count_ = labels + weight * links;
      linkFactor_ = static_cast<float>(weight);
      break;
    case ObjectiveSettings::Combination::Scaled:
      count_ = labels;
      linkFactor_ = static_cast<float>(weightPerLink * labels);
      break;
    case ObjectiveSettings::Combination::Mean:
      count_ = 1;
      labelFactor_ = static_cast<float>(1 / labels);
      linkFactor_ = static_cast<float>(weightPerLink);
      break;
  }
}

std::vector<TokenWeight> Objective::tokenWeights(const Batch& slice) const {
  const Sentences& target = slice.target();
  if (slice.weights.empty())
    return std::vector(labelFactor_ != 1 ? target.tokens.size() : 0, TokenWeight{labelFactor_});

  std::vector<TokenWeight> weights;
  weights.reserve(slice.weights.size());
  for (int64_t sentence = 0; sentence < slice.size(); ++sentence) {
    const auto given = std::span(slice.weights).subspan(target.offsets[sentence], target[sentence].size());
    const bool marksErrors =
        settings_.unlikelihood && std::any_of(given.begin(), given.end(), [](float weight) { return weight != 1; });
    for (const float weight : given) {
      weights.push_back(marksErrors ? TokenWeight{0, labelFactor_ * (1 - weight)} : TokenWeight{labelFactor_ * weight});
    }
  }
  return weights;
}

void Objective::addCrossEntropy(const Pass& pass, const Expr& states, const std::vector<TokenWeight>& weights) const {
  const auto& [graph, model, slice, dropoutSeed, loss, lossScale] = pass;
  const OutputLayer output = model.outputLayer();
  const uint64_t drawSeed = random::key(dropoutSeed, random::Purpose::SoftmaxDraws);
  const Expr drawSeeds =
      settings_.sampledSoftmax ? graph.indices(InputTokens::seedsOf(slice, slice.sides.size() - 1, drawSeed)) : Expr{};
  ops::addSum(graph, loss,
              ops::crossEntropy(graph, states, output.weights, output.bias, slice.target().tokens,
                                settings_.labelSmoothing, lossScale, weights, drawSeeds));
}

// Logits are linear in the states, so the mean state predicts the normalised geometric mean of two predictions p and q.
// Their Bhattacharyya distance, -ln Σ √(p q), is then (CE(p) + CE(q)) / 2 - CE(mean), whatever the label is. That takes
// no kernel of its own, and never holds all logits.
void Objective::addWithConsistency(const Pass& pass, const Expr& first, const Expr& second) const {
  std::vector<TokenWeight> ofEach = tokenWeights(pass.slice);
  ofEach.resize(first.rows);
  std::vector<TokenWeight> ofMean;
  ofMean.reserve(ofEach.size());
  for (TokenWeight& weight : ofEach) {
    const float ofDistance = settings_.consistency * weight.likelihood;
    ofMean.push_back({-ofDistance});
    weight = {(weight.likelihood + ofDistance) / 2, weight.unlikelihood / 2};
  }
  addCrossEntropy(pass, first, ofEach);
  addCrossEntropy(pass, second, ofEach);
  addCrossEntropy(pass, ops::mean(pass.graph, first, second), ofMean);
}

void Objective::addPass(Graph& graph, const Model& model, const Batch& slice, uint64_t dropoutSeed, const Tensor& loss,
                        const Tensor& lossScale) const {
  if (settings_.gradientCheckpointing) graph.recomputeToSaveMemory();
  // Tokens share a scale in int8, and the light ones would round to nothing.
  if (settings_.int8Gradients && slice.weights.empty()) graph.allowInt8Gradients();
  const Pass pass{graph, model, slice, dropoutSeed, loss, lossScale};
  const Prediction prediction = model.predict(graph, slice, dropoutSeed);
  if (settings_.consistency > 0) {
    // The graph numbers its places of dropout, so the second prediction gets masks of its own.
    addWithConsistency(pass, prediction.states, model.predict(graph, slice, dropoutSeed).states);
  } else {
    addCrossEntropy(pass, prediction.states, tokenWeights(slice));
  }
  if (linkFactor_ != 0) {
    ops::addSum(graph, loss,
                ops::alignmentLoss(graph, prediction.alignment, packedLinks(slice), linkFactor_, lossScale));
  }
  graph.backward();
}

}  // namespace verso
