#include <algorithm>
#include <cmath>
#include <numeric>

#include "graph/search_ops.h"
#include "ops/op_check.h"

namespace verso::test {
namespace {

VERSO_SUITE_ON_EVERY_TARGET(BestTokens);

TEST_P(BestTokens, SkipBannedOnesAndPreferLowerIds) {
  for (const auto& [words, count] : {std::pair{3, 4}, {16, 1}, {17, 4}, {513, 12}, {8001, 40}, {32769, 5}}) {
    SCOPED_TRACE(words);
    // Small dyadic values make the logits exact in every type, and ties common.
    const Matrix x = randomMatrix(7, 1);
    Matrix weights = randomMatrix(words, 1, 4);
    const Matrix logP = logSoftmax(affine(x, weights, nullptr));
    const std::vector<int32_t> banned{1, words - 1};
    const Buffer deviceX = toDevice(backend(), x, type());
    const Buffer deviceWeights = toDevice(backend(), weights, type());

    Graph graph(backend(), type());
    const auto best = ops::bestTokens(graph, graph.external(deviceX.tensor()), {.working = deviceWeights.tensor()}, {},
                                      count, banned);
    graph.keep(best.tokens);
    graph.keep(best.logProbabilities);
    graph.run();
    const auto tokens = download<int32_t>(backend(), graph.result(best.tokens));
    const auto scores = download<float>(backend(), graph.result(best.logProbabilities));

    for (int64_t row = 0; row < x.rows; ++row) {
      std::vector<int32_t> order(words - 1);
      std::iota(order.begin(), order.end(), 0);
      std::erase(order, 1);
      std::stable_sort(order.begin(), order.end(), [&](int32_t a, int32_t b) { return logP(row, a) > logP(row, b); });
      order.resize(count, -1);
      for (int place = 0; place < count; ++place) {
        ASSERT_EQ(tokens[row * count + place], order[place]);
        if (order[place] < 0) {
          EXPECT_EQ(scores[row * count + place], -INFINITY);
        } else {
          EXPECT_NEAR(scores[row * count + place], logP(row, order[place]), 1e-4);
        }
      }
    }
  }
}

}  // namespace
}  // namespace verso::test
