#include <gtest/gtest.h>

#include <cmath>

#include "config/plan/training_plan.h"
#include "config/plan/vocabulary_plan.h"
#include "config/presets.h"
#include "config/settings/architecture.h"
#include "config/settings/training_options.h"
#include "tensors/functional/random.h"

namespace verso {
namespace {

const CorpusProfile kSentences{.source = {60, 11}, .target = {70, 11}, .sharedLetters = 0.8};

Config planFor(int64_t pairs, double flops, Options options = {}, CorpusProfile corpus = kSentences) {
  options.insert({{"task", {"auto"}}, {"train-sets", {"a", "b"}}});
  const Config flags = Config::ofFlags(kTrain, options);
  Plan plan(beforePlan(withPresets(flags, flags)));
  const Hardware hardware{flops, int64_t{16} << 30};
  const Compute compute(plan.config(), hardware, pairs, 0);
  corpus.pairs = pairs;
  planVocabularies(plan, corpus, compute, false);
  const int pieces = wantedVocabularySize(plan.config(), 0);
  planTraining(plan, {pairs, corpus.source.bytes / 4, corpus.target.bytes / 4, 50, pieces, pieces, 15000}, hardware,
               compute, false);
  return plan.config();
}

Options within(double seconds) {
  return {{"time-budget", {fmt::format("{:.0f}s", seconds)}}};
}

int64_t labelsOf(const Config& config) {
  return Amount::parse(config.list("lr-decay-linear").back()).value().count;
}

TEST(Plan, IsUsableAndGrowsWithTimeForAnyCorpusAndHardware) {
  for (uint64_t seed = 0; seed < 40; ++seed) {
    SCOPED_TRACE(seed);
    const auto between = [&](int which, double least, double most) {
      return least * std::pow(most / least, random::uniform(random::key(seed, which)));
    };
    const int64_t pairs = std::llround(between(0, 1, 1e9));
    const double flops = between(1, 1e9, 1e16);
    const double seconds = between(2, 1, 1e6);
    const Config shorter = planFor(pairs, flops, within(seconds));
    const Config longer = planFor(pairs, flops, within(10 * seconds));
    for (const Config& config : {shorter, longer, planFor(pairs, flops)}) {
      EXPECT_NO_THROW(Architecture(config).spec());
      const TrainingSettings settings = trainingSettings(config, Type::Float32, false, 0);
      EXPECT_GT(settings.rate.peak, 0);
      EXPECT_GT(settings.savePeriod.count, 0);
    }
    EXPECT_GE(longer.integer("dim-emb"), shorter.integer("dim-emb"));
    EXPECT_GE(wantedVocabularySize(longer, 0), wantedVocabularySize(shorter, 0));
    EXPECT_GE(labelsOf(longer), labelsOf(shorter));
  }
}

TEST(Plan, RegularisesOnlyWhereTextIsSeenOften) {
  const Config once = planFor(1000000, 1e12, within(600));
  EXPECT_EQ(once.number("transformer-dropout") + once.number("consistency-weight"), 0);
  EXPECT_TRUE(once.list("sentencepiece-alphas").empty());
  const Config often = planFor(3000, 1e12, within(600));
  EXPECT_GT(often.number("transformer-dropout") * often.number("consistency-weight"), 0);
  EXPECT_EQ(often.list("sentencepiece-alphas").size(), 2);
  EXPECT_LT(often.integer("dim-emb"), once.integer("dim-emb"));
}

TEST(Plan, SamplesOnlyItsOwnUnigramModelsAndWarmsUpWithinTheBudget) {
  EXPECT_TRUE(
      planFor(3000, 1e12, {{"sentencepiece-options", {"--model_type=bpe"}}}).list("sentencepiece-alphas").empty());
  EXPECT_LT(planFor(30000, 1e11, {{"after", {"100000u"}}, {"time-budget", {"30s"}}}).amount("lr-warmup").count, 100);
}

TEST(Plan, SuitsTheVocabulariesToTheSides) {
  EXPECT_TRUE(planFor(9000, 1e12).flag("tied-embeddings-all"));
  const Config scripts = planFor(9000, 1e12, {}, {.source = {60, 11}, .target = {70, 11}});
  EXPECT_FALSE(scripts.flag("tied-embeddings-all"));
  EXPECT_NE(scripts.list("vocabs")[0], scripts.list("vocabs")[1]);
  EXPECT_EQ(planFor(9000, 1e12, {}, {.source = {150, 2}, .target = {70, 11}}).text("vocab-types"), "unigram");
  const Config words = planFor(9000, 1e12, {}, {.source = {8, 1}, .target = {14, 5}, .sharedLetters = 0.6});
  EXPECT_EQ(words.list("vocab-types"), (Values{"characters", "bpe"}));
}

TEST(Plan, BuildsOnTheUsersOptions) {
  const Config wide = planFor(30000, 1e12, {{"dim-emb", {"700"}}, {"after", {"500u"}}});
  EXPECT_EQ(wide.integer("dim-emb"), 700);
  EXPECT_EQ(wide.integer("transformer-heads"), 10);
  EXPECT_EQ(wide.list("lr-decay-linear"), (Values{"100u", "500u"}));
  EXPECT_LT(wide.number("learn-rate"), planFor(30000, 1e12, {{"after", {"500u"}}}).number("learn-rate"));
  EXPECT_EQ(planFor(30000, 1e12, {{"transformer-heads", {"7"}}}).integer("dim-emb") % 7, 0);
  EXPECT_EQ(planFor(30000, 1e12, {{"mini-batch", {"10"}}}).integer("mini-batch-words"), 0);
  EXPECT_EQ(wantedVocabularySize(planFor(30000, 1e12, {{"vocabs", {"a.yml", "b.yml"}}}), 0), 0);
}

}  // namespace
}  // namespace verso
