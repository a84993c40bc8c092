#include <algorithm>
#include <cmath>

#include "common/error.h"
#include "ops/op_check.h"

namespace verso::test {
namespace {

VERSO_SUITE_ON_EVERY_TARGET(OutputLayer);

struct LossProblem {
  int64_t tokens, words, width = 16;
  float smoothing = 0.1F;
  double biasBound = 1;  ///< 0 for no bias.
  double gradientScale = 1;
  double hiddenBound = 1;
  std::vector<TokenWeight> weights;  ///< Repeated over the tokens.
};

void checkLoss(Backend& backend, Type type, const LossProblem& problem) {
  std::vector<int32_t> labels = randomIds(problem.tokens, problem.words);
  labels.back() = static_cast<int32_t>(problem.words - 1);
  std::vector<TokenWeight> weights(problem.weights.empty() ? 0 : problem.tokens);
  for (size_t token = 0; token < weights.size(); ++token)
    weights[token] = problem.weights[token % problem.weights.size()];
  const bool hasBias = problem.biasBound > 0;
  const Buffer scale(backend, Type::Float64, 1, 1);
  upload(backend, scale.tensor(), std::vector{problem.gradientScale});
  checkOp(
      backend, type,
      {{randomMatrix(problem.tokens, problem.width, problem.hiddenBound), randomMatrix(problem.words, problem.width),
        randomMatrix(1, problem.words, hasBias ? problem.biasBound : 1)},
       [&](Graph& graph, Operands& in) {
         return ops::crossEntropy(graph, in.activation(0), in.parameter(1), hasBias ? in.parameter(2) : Parameter{},
                                  labels, problem.smoothing, problem.gradientScale != 1 ? scale.tensor() : Tensor{},
                                  weights);
       },
       [&](const std::vector<Matrix>& in) {
         const Matrix logP = logSoftmax(affine(in[0], in[1], hasBias ? &in[2] : nullptr));
         Matrix losses(problem.tokens, 1);
         for (int64_t token = 0; token < problem.tokens; ++token) {
           double all = 0;
           for (int64_t word = 0; word < problem.words; ++word) all += logP(token, word);
           const double ofLabel = logP(token, labels[token]);
           losses(token, 0) = -(1.0 - problem.smoothing) * ofLabel - problem.smoothing * all / problem.words;
           if (weights.empty()) continue;
           losses(token, 0) = weights[token].likelihood * losses(token, 0) -
                              weights[token].unlikelihood * std::log1p(-std::exp(ofLabel));
         }
         return losses;
       },
       problem.gradientScale});
}

TEST_P(OutputLayer, VocabulariesAroundEachTile) {
  for (const int64_t words : {2, 15, 17, 255, 256, 257, 512, 513, 1000, 8001, 32769}) {
    SCOPED_TRACE(words);
    checkLoss(backend(), type(), {9, words});
  }
}

TEST_P(OutputLayer, TokenCountsAroundEachChunk) {
  for (const int64_t tokens : {1, 255, 256, 257, 513, 1023, 1024, 1025}) {
    SCOPED_TRACE(tokens);
    checkLoss(backend(), type(), {tokens, 260, 8});
  }
}

TEST_P(OutputLayer, WithoutSmoothingOrBias) {
  checkLoss(backend(), type(), {.tokens = 20, .words = 600, .width = 33, .smoothing = 0, .biasBound = 0});
}

TEST_P(OutputLayer, ScalesTheGradientButNotTheLoss) {
  checkLoss(backend(), type(), {.tokens = 20, .words = 600, .gradientScale = 8});
}

TEST_P(OutputLayer, WeighsTokensAndPushesUnlikelyOnesDown) {
  const std::vector<TokenWeight> weights{{0.5F, 0}, {0, 1}, {2, 0}, {0, 0}, {-1, 0}, {0, 0.25F}, {1, 0}};
  checkLoss(backend(), type(),
            {.tokens = 30, .words = 3, .width = 8, .gradientScale = 2, .hiddenBound = 0.5, .weights = weights});
  checkLoss(backend(), type(), {.tokens = 1030, .words = 260, .width = 8, .weights = weights});
}

TEST_P(OutputLayer, UnlikelihoodOfACertainTokenIsFinite) {
  Matrix logits(1, 2);
  logits(0, 0) = 128;
  const Buffer bias = toDevice(backend(), logits, Type::Float32);
  const Buffer zeros = Buffer::zeros(backend(), type(), 2, 8);
  const Buffer biasGradient = Buffer::zeros(backend(), Type::Float32, 1, 2);
  Graph graph(backend(), type());
  graph.reset(Graph::Mode::Training);
  const Expr loss = ops::crossEntropy(graph, graph.external(zeros.tensor().rowRange(0, 1)), {.working = zeros.tensor()},
                                      {.values = bias.tensor(), .gradient = ParameterGradient(biasGradient.tensor())},
                                      {0}, 0, {}, {{0, 1}});
  graph.keep(loss);
  graph.run();
  EXPECT_NEAR(toHost(backend(), graph.result(loss))(0, 0), -std::log(1e-5), 1e-4);
  for (const double value : toHost(backend(), biasGradient.tensor()).values) EXPECT_LE(std::abs(value), 1);
}

TEST_P(OutputLayer, LogitsBeyondTheRangeOfExp) {
  // Whole biases and tiny products leave these logits almost exact in 16 bits.
  checkLoss(backend(), type(), {.tokens = 20, .words = 600, .biasBound = 128, .hiddenBound = 1.0 / 4096});
}

}  // namespace
}  // namespace verso::test
