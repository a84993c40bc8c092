#include "training/pacer.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <functional>

#include "tensors/functional/random.h"

namespace verso {
namespace {

constexpr int64_t kBatchLabels = 1000;

/// A run on an imagined clock.
struct PacedRun {
  RateSchedule rate{.peak = 1};
  double budget = 100;
  Pacer::Overheads overheads{
      .validationPeriod = {150000, Amount::Unit::Labels}, .validationLabels = 20000, .savingSeconds = 1};
  double validationSeconds = 2;

  Progress progress;
  double now = 5;
  std::vector<float> rates;

  void train(const std::function<double()>& updateSeconds, int64_t lastUpdate = INT64_MAX) {
    Pacer pacer(rate, budget, overheads, progress, now);
    while (!LogicalEpoch().reaches(rate.end(progress), progress)) {
      if (progress.updates == lastUpdate) return;
      rates.push_back(rate.rate(progress));
      now += updateSeconds();
      progress.updates += 1;
      progress.labels += kBatchLabels;
      progress.pace = pacer.review(progress, now);
      if (!overheads.validationPeriod.isDue(progress, kBatchLabels)) continue;
      now += validationSeconds;
      pacer.noteValidation(validationSeconds);
    }
    now += validationSeconds + overheads.savingSeconds;
  }
};

TEST(Pacer, EndsInTimeOnARateThatHasFallenSmoothly) {
  for (uint64_t seed = 0; seed < 30; ++seed) {
    SCOPED_TRACE(seed);
    PacedRun run;
    if (seed % 3 == 1) run.rate = {.peak = 1, .linearStart = {1000}, .linearEnd = {5000}};
    if (seed % 3 == 2)
      run.rate = {
          .peak = 1, .linearStart = {1000000, Amount::Unit::Labels}, .linearEnd = {5000000, Amount::Unit::Labels}};
    // The machine becomes up to twice as fast or as slow at some point, and every update has its own noise.
    const double change = std::exp2(2 * random::uniform(random::key(seed)) - 1);
    const double changeAt = 80 * random::uniform(random::key(seed, 1));
    run.train([&] {
      return (run.now > changeAt ? change : 1) *
             (0.08 + 0.04 * random::uniform(random::key(seed, run.progress.updates)));
    });

    EXPECT_LE(run.now, run.budget);
    EXPECT_GT(run.now, 0.9 * run.budget);
    EXPECT_LT(run.rates.back(), 0.03);
    for (size_t i = 1; i < run.rates.size(); ++i) {
      ASSERT_LE(run.rates[i], run.rates[i - 1]);
      ASSERT_LT(run.rates[i - 1] - run.rates[i], 0.03);
    }
  }
}

TEST(Pacer, LeavesALineAloneThatFits) {
  PacedRun run{{.peak = 1, .linearStart = {100}, .linearEnd = {300}}};
  run.train([] { return 0.1; });
  EXPECT_EQ(run.progress.updates, 300);
  EXPECT_EQ(run.progress.pace.end, 0);
}

TEST(Pacer, ShortensAWarmUpThatWouldOutlastTheBudget) {
  PacedRun run{{.peak = 1, .warmUp = {100000}}};
  run.train([] { return 0.1; });
  EXPECT_GT(*std::ranges::max_element(run.rates), 0.95);
}

TEST(Pacer, MakesOneUpdateEvenIfTheTimeIsGone) {
  PacedRun run{.now = 200};
  run.train([] { return 0.1; });
  EXPECT_EQ(run.progress.updates, 1);
}

TEST(Pacer, KeepsItsLineOnAResumeUnlessTheBudgetChanges) {
  PacedRun stopped;
  stopped.train([] { return 0.1; }, 400);
  PacedRun resumed{.progress = stopped.progress};
  resumed.train([] { return 0.05; });
  EXPECT_EQ(resumed.progress.pace.end, stopped.progress.pace.end);
  EXPECT_EQ(resumed.progress.pace.start, stopped.progress.pace.start);

  PacedRun longer{.budget = 200, .progress = resumed.progress};
  longer.train([] { return 0.1; });
  EXPECT_GT(longer.now, 180);
}

}  // namespace
}  // namespace verso
