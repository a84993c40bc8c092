#include <algorithm>

#include "data/training_batches.h"
#include "scratch_folder.h"
#include "tensors/functional/random.h"

namespace verso::test {
namespace {

constexpr int kLines = 700;
constexpr int kMaxLength = 10;

int wordsIn(int64_t line, int stream) {
  return static_cast<int>(random::key(line, stream) % 12);
}

class Batches : public testing::Test {
 protected:
  std::string writeSide(int stream) const {
    std::string text;
    for (int line = 0; line < kLines; ++line) {
      for (int word = 0; word < wordsIn(line, stream); ++word) text += "a ";
      text += '\n';
    }
    return folder.write(std::to_string(stream), text);
  }

  std::unique_ptr<TrainingBatches> open(TrainingDataSettings settings, const DataPosition& position = {},
                                        int threads = 1) {
    settings.text.source.paths = paths;
    auto batches = std::make_unique<TrainingBatches>(ChunkedCorpus(paths, {}),
                                                     Tokenizer{{vocabulary, vocabulary}, kMaxLength, threads}, settings,
                                                     alone, interrupted);
    batches->start(3, position);
    return batches;
  }

  static std::vector<int64_t> linesOfEpoch(TrainingBatches& batches) {
    std::vector<int64_t> lines;
    while (const auto batch = batches.next()) lines.insert(lines.end(), batch->lines.begin(), batch->lines.end());
    return lines;
  }

  ScratchFolder folder;
  std::vector<std::string> paths{writeSide(0), writeSide(1)};
  Peers alone;
  std::atomic<bool> interrupted = false;
  std::shared_ptr<const Vocabulary> vocabulary = loadVocabulary(folder.write("v.txt", "</s>\n<unk>\na\n"));
};

TEST_F(Batches, EachEpochHasEveryShortPairOnceInANewOrder) {
  std::vector<int64_t> expected;
  for (int line = 0; line < kLines; ++line) {
    if (std::max(wordsIn(line, 0), wordsIn(line, 1)) < kMaxLength) expected.push_back(line);
  }
  const auto batches = open({{}, {.sentences = 16, .batchesPerBlock = 5}});
  const std::vector<int64_t> first = linesOfEpoch(*batches);
  const std::vector<int64_t> second = linesOfEpoch(*batches);
  EXPECT_NE(first, second);
  EXPECT_TRUE(std::is_permutation(first.begin(), first.end(), expected.begin(), expected.end()));
  EXPECT_TRUE(std::is_permutation(second.begin(), second.end(), expected.begin(), expected.end()));
  EXPECT_EQ(batches->skippedInLastEpoch()[Skip::TooLong], kLines - std::ssize(expected));
  EXPECT_EQ(linesOfEpoch(*open({{}, {.sentences = 16, .batchesPerBlock = 5}, Shuffle::Nothing})).size(),
            expected.size());
  EXPECT_EQ(linesOfEpoch(*open({{}, {.sortBy = SortBy::Nothing}, Shuffle::Nothing})), expected);
}

TEST_F(Batches, AreSortedCroppedAndInStepWithTheirLines) {
  const auto batches = open({{.crop = true}, {.sourceTokens = 50}, Shuffle::Nothing}, {}, 2);
  size_t previousLength = kMaxLength;
  int64_t sentences = 0;
  while (const auto batch = batches->next()) {
    EXPECT_LE(batch->streams[0].offsets[batch->size() - 1], 50) << "only the last sentence may cross the limit";
    for (int64_t i = 0; i < batch->size(); ++i, ++sentences) {
      for (const int stream : {0, 1}) {
        ASSERT_EQ(std::ssize(batch->streams[stream][i]), std::min(wordsIn(batch->lines[i], stream) + 1, kMaxLength));
        ASSERT_EQ(batch->streams[stream][i].back(), vocabulary->endId());
      }
      ASSERT_LE(batch->target()[i].size(), previousLength);
      previousLength = batch->target()[i].size();
    }
  }
  EXPECT_EQ(sentences, kLines);
}

TEST_F(Batches, ContinueFromAnyPosition) {
  const TrainingDataSettings settings{{}, {.sentences = 50, .batchesPerBlock = 3}};
  const auto straight = open(settings);
  for (int step = 0; step < 30; ++step) {
    const auto resumed = open(settings, straight->position());
    ASSERT_EQ(resumed->next().value_or(Batch{}).lines, straight->next().value_or(Batch{}).lines) << step;
  }
  EXPECT_EQ(straight->position().epoch, 3);
}

}  // namespace
}  // namespace verso::test
