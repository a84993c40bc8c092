#include "data/checks/corpus_check.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "common/text.h"
#include "scratch_folder.h"
#include "tensors/functional/random.h"

namespace verso::test {
namespace {

constexpr int kPairs = 2000;

/// A sentence whose words follow Zipf's law. Another language has another letter in front of each.
std::string sentenceOf(uint64_t key, char language) {
  std::string text;
  for (uint64_t i = 0; i < 5 + random::key(key) % 16; ++i)
    text += fmt::format("{}{} ", language, std::lround(std::pow(300, random::uniform(random::key(key, i)))));
  return text;
}

class CorpusChecks : public testing::Test {
 protected:
  CorpusChecks() {
    for (int line = 0; line < kPairs; ++line) {
      sources.push_back(sentenceOf(line, 's'));
      targets.push_back(sentenceOf(line, 't'));
    }
  }

  CorpusCheck check(const CheckSettings& settings = {.cleans = true},
                    const std::optional<Corpus>& validation = {}) const {
    const TextSource text{
        {folder.write("s", join(sources, "\n") + "\n"), folder.write("t", join(targets, "\n") + "\n")}};
    return {ChunkedCorpus(text.paths, {}), text, validation, settings};
  }

  std::optional<Skip> flawAt(const CorpusCheck& checked, int line) const {
    return checked.filter.flawOf({line, trimmed(sources[line]), trimmed(targets[line])});
  }

  ScratchFolder folder;
  std::vector<std::string> sources, targets;
};

TEST_F(CorpusChecks, FindNothingInACleanCorpus) {
  const CorpusCheck checked = check();
  EXPECT_TRUE(checked.flaws.empty());
  EXPECT_EQ(checked.duplicates.count, 0);
  EXPECT_EQ(checked.profile.pairs, kPairs);
}

TEST_F(CorpusChecks, TellEachFlawFromTheSoundPairsAroundIt) {
  std::vector<std::optional<Skip>> planted(kPairs);
  for (int line = 0; line < kPairs; ++line) {
    const uint64_t lot = random::key(line, -1) % 100;
    if (lot < 20) targets[line] = sources[line], planted[line] = Skip::Copy;
    if (lot >= 20 && lot < 40) targets[line] = sentenceOf(line + kPairs, 't'), planted[line] = Skip::Unrelated;
    if (lot == 40) std::swap(sources[line], targets[line]), planted[line] = Skip::Swapped;
    if (lot == 41) targets[line] += std::string(2000, 'x'), planted[line] = Skip::Ratio;
  }
  const CorpusCheck checked = check();
  std::map<std::optional<Skip>, double> all, right;
  for (int line = 0; line < kPairs; ++line) {
    all[planted[line]] += 1;
    right[planted[line]] += flawAt(checked, line) == planted[line] ? 1 : 0;
  }
  for (const auto& [flaw, count] : all)
    EXPECT_GE(right[flaw] / count, flaw == Skip::Unrelated ? 0.75 : 0.98) << (flaw ? clauseFor(*flaw) : "sound");
  EXPECT_TRUE(checked.slips.empty());

  const CorpusCheck onlyLooked = check({});
  EXPECT_EQ(onlyLooked.flaws.size(), 4);
  for (int line = 0; line < kPairs; ++line) ASSERT_FALSE(flawAt(onlyLooked, line));
}

TEST_F(CorpusChecks, KeepCopiesWhereBothSidesHaveOneLanguage) {
  for (int line = 0; line < kPairs; ++line) targets[line] = sources[line] + (line % 2 == 0 ? "s1" : "");
  EXPECT_TRUE(check().flaws.empty());
  targets = sources;
  EXPECT_TRUE(check().isAllCopies && check().flaws.empty());
}

TEST_F(CorpusChecks, LeaveOutNothingWhereWordsSayNothing) {
  for (int line = 0; line < kPairs; ++line) targets[line] = sentenceOf(line + kPairs, 't');
  EXPECT_TRUE(check().flaws.empty());
}

TEST_F(CorpusChecks, KeepRarerLanguagesAndDirections) {
  for (int line = 0; line < kPairs; line += 10) sources[line] = sentenceOf(line, 'u');
  EXPECT_TRUE(check().flaws.empty());
  for (int line = 0; line < kPairs; ++line) {
    if (line % 10 == 1) std::swap(sources[line], targets[line]);
    sources[line].insert(0, line % 10 == 1 ? ">>s<< " : ">>t<< ");
  }
  const CorpusCheck tagged =
      check({.cleans = true}, Corpus({">>s<< " + sentenceOf(kPairs, 't'), sentenceOf(kPairs, 's')}, 2));
  EXPECT_TRUE(tagged.flaws.empty() && !tagged.isValidationSwapped);
}

TEST_F(CorpusChecks, TakeADialogueForNoSlip) {
  for (int line = 0; line < kPairs; ++line) targets[line] = sentenceOf(line + 1, 's');
  EXPECT_TRUE(check().flaws.empty());
}

TEST_F(CorpusChecks, FindWhereAFileHasSlipped) {
  targets.erase(targets.begin() + 500, targets.begin() + 502);
  targets.insert(targets.begin() + 898, 2, targets[0]);
  sources.erase(sources.begin() + 1500);
  sources.push_back(sources[0]);
  const std::vector<Slip> slips = check().slips;
  ASSERT_EQ(slips.size(), 2);
  EXPECT_EQ(std::pair(slips[0].offset, slips[1].offset), (std::pair<int64_t, int64_t>{-2, 1}));
  for (const auto& [found, wanted] :
       {std::pair{slips[0].first, 500}, {slips[0].end, 900}, {slips[1].first, 1500}, {slips[1].end, kPairs}})
    EXPECT_LE(std::abs(found - wanted), 3) << wanted;
}

TEST_F(CorpusChecks, CompareTheValidationText) {
  sources[9] = sources[3], targets[9] = targets[3];
  const CorpusCheck checked = check({.cleans = true}, Corpus({sources[3], targets[3], sources[4], targets[5]}, 2));
  EXPECT_EQ(checked.flaws.at(Skip::Validation).firstLines, (std::vector<int64_t>{3, 9}));
  EXPECT_EQ(flawAt(checked, 9), Skip::Validation);
  EXPECT_EQ(checked.duplicates.firstLines, std::vector<int64_t>{9});
  EXPECT_FALSE(checked.isValidationSwapped);
  EXPECT_TRUE(check({}, Corpus({targets[3], sources[3]}, 2)).isValidationSwapped);

  std::vector<std::string> whole;
  for (int line = 0; line < kPairs; ++line) whole.insert(whole.end(), {sources[line], targets[line]});
  EXPECT_FALSE(flawAt(check({.cleans = true}, Corpus(whole, 2)), 0));
}

TEST_F(CorpusChecks, HoldOutSoundPairsThatTrainingThenLacks) {
  for (int line = 0; line < kPairs; line += 3) targets[line] = sources[line];
  const CorpusCheck checked = check({.heldOut = std::nullopt});
  ASSERT_EQ(checked.heldOut.size(), 2 * 80);
  const auto isHeldOut = [&](const CorpusCheck& one, int line) {
    return std::ranges::count(one.heldOut, targets[line]) > 0;
  };
  for (int line = 0; line < kPairs; ++line) {
    ASSERT_EQ(flawAt(checked, line).has_value(), isHeldOut(checked, line));
    ASSERT_FALSE(line % 3 == 0 && isHeldOut(checked, line));
  }
  EXPECT_EQ(check({.heldOut = 80}).heldOut, checked.heldOut);

  // Neither repeats nor new lines make a pair held out that was trained on.
  for (int line = 0; line < kPairs; ++line) {
    sources.push_back(line % 2 == 0 ? sources[line] : sentenceOf(line + kPairs, 's'));
    targets.push_back(line % 2 == 0 ? targets[line] : sentenceOf(line + kPairs, 't'));
  }
  const CorpusCheck grown = check({.heldOut = 80});
  for (int line = 0; line < kPairs; ++line) ASSERT_LE(isHeldOut(grown, line), isHeldOut(checked, line));
}

}  // namespace
}  // namespace verso::test
