#include <unistd.h>

#include <algorithm>
#include <barrier>
#include <deque>
#include <latch>

#include "common/text.h"
#include "data/bytes.h"
#include "data/letter_case.h"
#include "data/training_batches.h"
#include "data/word_vocabulary.h"
#include "scratch_folder.h"
#include "tensors/functional/random.h"

namespace verso::test {
namespace {

constexpr int kLines = 700;
constexpr int kMaxLength = 10;

int wordsIn(int64_t line, int side) {
  return static_cast<int>(random::key(line, side) % 12);
}

class Batches : public testing::Test {
 protected:
  std::string writeSide(int side) const {
    std::string text;
    for (int line = 0; line < kLines; ++line) {
      for (int word = 0; word < wordsIn(line, side); ++word) text += "a ";
      text += '\n';
    }
    return folder.write(std::to_string(side), text);
  }

  std::unique_ptr<TrainingBatches> open(TrainingDataSettings settings, const DataPosition& position = {},
                                        int threads = 1) {
    settings.text.source.paths = paths;
    auto batches = std::make_unique<TrainingBatches>(
        ChunkedCorpus(paths, storage), Tokenizer{{vocabulary, vocabulary}, kMaxLength, threads}, settings, alone, stop);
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
  CorpusStorage storage;
  Peers alone;
  StopToken stop;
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
    EXPECT_LE(batch->sides[0].offsets[batch->size() - 1], 50) << "only the last sentence may cross the limit";
    for (int64_t i = 0; i < batch->size(); ++i, ++sentences) {
      for (const int side : {0, 1}) {
        ASSERT_EQ(std::ssize(batch->sides[side][i]), std::min(wordsIn(batch->lines[i], side) + 1, kMaxLength));
        ASSERT_EQ(batch->sides[side][i].back(), vocabulary->endId());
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

TEST_F(Batches, CountedFromTheEpochsStartAreFoundInLaterBlocks) {
  const TrainingDataSettings settings{{}, {.sentences = 50, .batchesPerBlock = 3}};
  const auto straight = open(settings);
  for (int64_t taken = 0; taken < 10; ++taken)
    ASSERT_EQ(open(settings, {.batchesTaken = taken})->next().value().lines, straight->next().value().lines) << taken;
  const auto beyond = open(settings, {.batchesTaken = 1000});
  EXPECT_FALSE(beyond->next());
  EXPECT_EQ(std::pair(beyond->position().epoch, beyond->position().batchesTaken), std::pair(2L, 0L));
}

TEST_F(Batches, OfACorpusOnDiskAreMixedCompleteAndResumable) {
  const TrainingDataSettings inMemory{{.crop = true}, {.sentences = 20, .batchesPerBlock = 2}};
  TrainingDataSettings settings = inMemory;
  settings.shuffleBytes = storage.memoryBytes = 8000;
  storage.cachePath = folder / "cache";
  const auto straight = open(settings);
  ASSERT_TRUE(std::filesystem::exists(storage.cachePath));
  std::vector<int64_t> lines;
  for (int step = 0; step < 45; ++step) {
    const Batch batch = open(settings, straight->position())->next().value_or(Batch{});
    ASSERT_EQ(batch.lines, straight->next().value_or(Batch{}).lines) << step;
    for (int64_t i = 0; i < batch.size(); ++i)
      ASSERT_EQ(std::ssize(batch.target()[i]), std::min(wordsIn(batch.lines[i], 1) + 1, kMaxLength));
    lines.insert(lines.end(), batch.lines.begin(), batch.lines.end());
  }
  EXPECT_FALSE(std::equal(lines.begin(), lines.begin() + 20, lines.begin() + kLines)) << "epochs differ";
  const auto [least, most] = std::minmax_element(lines.begin(), lines.begin() + 40);
  EXPECT_GT(*most - *least, kLines * 3 / 4) << "a block comes from all over the corpus";
  lines.resize(kLines);
  std::sort(lines.begin(), lines.end());
  for (int line = 0; line < kLines; ++line) ASSERT_EQ(lines[line], line);

  // An epoch that was shuffled as a whole goes on in that order, whatever the limit is now.
  const DataPosition whole{.blockStart = 80, .shuffleBytes = CorpusStorage::kUnlimited};
  const std::vector<int64_t> rest = linesOfEpoch(*open(settings, whole));
  storage = {};
  EXPECT_EQ(rest, linesOfEpoch(*open(inMemory, whole)));
}

TEST_F(Batches, NoticeChangedDataAndADamagedCache) {
  storage = {8000, folder / "cache"};
  const uint64_t fingerprint = open({})->fingerprint(1);
  const std::string cache = folder.read("cache");
  folder.write("cache", cache.substr(0, cache.size() - 9));
  EXPECT_EQ(open({})->fingerprint(1), fingerprint);
  EXPECT_EQ(folder.read("cache"), cache);
  folder.write("cache", "????" + cache.substr(4));
  EXPECT_THROW(open({})->next(), Error);
  folder.write("1", "b" + folder.read("1"));
  EXPECT_NE(open({})->fingerprint(1), fingerprint);
  EXPECT_TRUE(open({})->next());
}

TEST_F(Batches, FitTheBudgetThatTheRunStartedWith) {
  const auto fitted = [&](const BatchFit& fit, const DataPosition& position = {}) {
    return open({.shuffle = Shuffle::Nothing, .fit = fit}, position);
  };
  const auto first = fitted({40, 1.5, 2});
  for (int i = 0; i < 5; ++i) {
    const Batch batch = first->next().value();
    size_t tokens = 0;
    for (int64_t j = 0; j < batch.size(); ++j) tokens += std::max(batch.sides[0][j].size(), batch.target()[j].size());
    EXPECT_LE(tokens, 120U);
    EXPECT_GT(tokens, 120U - kMaxLength);
  }
  const DataPosition position = first->position();
  EXPECT_EQ(fitted({40, 1.5, 7}, position)->next().value().lines, first->next().value().lines);
  EXPECT_EQ(fitted({40, 3, 1}, position)->position().batchesTaken, 5);
  EXPECT_EQ(fitted({50, 1.5, 2}, position)->position().fittedTokens, 150);
}

TEST_F(Batches, FillABudgetThatExceedsTheirReadAhead) {
  const auto batches = open({.batching = {.sentences = 2, .batchesPerBlock = 2}, .fit = {40, 1, 4}});
  int64_t largest = 0;
  for (int i = 0; i < 3; ++i) largest = std::max(largest, batches->next().value().size());
  EXPECT_GT(largest, 160 / kMaxLength - 1);
}

TEST_F(Batches, GrowDuringTheirWarmUp) {
  const auto sizeAt = [&](const BatchWarmUp& warmUp, int64_t updates, int64_t labels) {
    const TrainingDataSettings settings{
        .text = {.crop = true}, .batching = {.sentences = 500}, .shuffle = Shuffle::Nothing, .warmUp = warmUp};
    const auto batches = open(settings);
    const int64_t size = batches->next(updates, labels).value().size();
    EXPECT_EQ(batches->position().skipped[Skip::WarmUp], 500 - size);
    return size;
  };
  EXPECT_EQ(sizeAt({10}, 0, 0), 26) << "256 labels of sentences with 10";
  EXPECT_EQ(sizeAt({10}, 3, 0), 150);
  EXPECT_EQ(sizeAt({10}, 9, 0), 500);
  EXPECT_EQ(sizeAt({.length = 10, .roundsUp = false}, 9, 0), 450);
  EXPECT_EQ(sizeAt({400, BatchWarmUp::Unit::Labels}, 0, 100), 250);
}

TEST(Annotations, FollowCroppingAndReversing) {
  const auto words = parseWordVocabulary("</s>: 0\n<unk>: 1\n", "words", 0);
  const TrainingText text{
      .source = {{"tsv"}, 4, {0, 1}}, .alignmentField = 2, .weightField = 3, .weighsWords = true, .crop = true};
  const std::vector<Record> records{{0, "a b\tc d e f\t0-0 1-1 1-1 0-3 2-4 2-2\t2 3 4 5 6\n"},
                                    {1, "a\tb\t0-2\t1\n"},
                                    {2, "a\tb\t0-0\t1 1 1\n"},
                                    {3, "a\tb\t0-0\tnan\n"},
                                    {4, "a\tb\t0-0\n"},
                                    {5, "a\xFF\tb\t0-0\t1\n"},
                                    {6, "a\tb c\t\t7\n"}};
  const auto encode = [&](bool reversed) {
    return SentenceEncoder(text, {{words, words}, 4, 1, reversed}, 1, {}).encode(records);
  };
  const EncodedRecords forwards = encode(false);
  EXPECT_EQ(forwards.sentences.lines, (std::vector<int64_t>{0, 6}));
  EXPECT_EQ(forwards.sentences.links, (std::vector<std::vector<Link>>{{{0, 0}, {1, 1}, {2, 2}, {2, 3}}, {{1, 2}}}));
  EXPECT_EQ(forwards.sentences.weights, (std::vector<float>{2, 3, 4, 6, 7, 1, 1}));
  EXPECT_EQ(forwards.skipped.counts, (SkipCounts{{0, 1, 1, 1, 2, 0}}.counts));
  const Batch backwards = encode(true).sentences;
  EXPECT_EQ(backwards.links[0], (std::vector<Link>{{2, 0}, {0, 1}, {1, 2}, {2, 3}}));
  EXPECT_EQ(backwards.weights, (std::vector<float>{4, 3, 2, 6, 1, 7, 1}));
}

TEST(LetterCase, ChangesEveryScript) {
  EXPECT_EQ(upperCase("ärger да 1 \xFF 𐐨"), "ÄRGER ДА 1 \xFF 𐐀");
  EXPECT_EQ(englishTitleCase("the end of  \"élan\" is n't 2nd: a dog 's iPad"),
            "The End of  \"Élan\" Is n't 2nd: A Dog 's IPad");
}

/// Processes as threads.
class ThreadPeers final : public Peers {
 public:
  static constexpr int kCount = 3;
  struct Meeting {
    std::barrier<> barrier{kCount};
    std::vector<std::string> messages = std::vector<std::string>(kCount);
  };

  ThreadPeers(Meeting& meeting, int index) : meeting_(meeting), index_(index) {}

  int index() const override { return index_; }
  int count() const override { return kCount; }
  std::vector<std::string> allGather(std::string own) override {
    meeting_.messages[index_] = std::move(own);
    std::vector<std::string> all = meet();
    for (const std::string& message : all) received_ += std::ssize(message);
    return all;
  }
  std::string scatter(std::vector<std::string> shares) override {
    if (index_ == 0) meeting_.messages = std::move(shares);
    std::string own = meet()[index_];
    received_ += std::ssize(own);
    return own;
  }
  int64_t bytesReceived() const { return received_; }

  static void run(const std::function<void(ThreadPeers&)>& process) {
    Meeting meeting;
    std::array<std::jthread, kCount> threads;
    for (int i = 0; i < kCount; ++i) {
      threads[i] = std::jthread([&, i] {
        ThreadPeers peers(meeting, i);
        process(peers);
      });
    }
  }

 private:
  std::vector<std::string> meet() {
    meeting_.barrier.arrive_and_wait();
    std::vector<std::string> all = meeting_.messages;
    meeting_.barrier.arrive_and_wait();
    return all;
  }

  Meeting& meeting_;
  int index_;
  int64_t received_ = 0;
};

/// Stands in for standard input while it lives.
class InputPipe {
 public:
  explicit InputPipe(std::string_view text) {
    std::array<int, 2> ends{};
    EXPECT_EQ(pipe(ends.data()), 0);
    dup2(Descriptor(ends[0]).number(), STDIN_FILENO);
    writer = Descriptor(ends[1]);
    EXPECT_TRUE(writer.writeAll(text));
  }
  InputPipe(const InputPipe&) = delete;
  InputPipe& operator=(const InputPipe&) = delete;
  ~InputPipe() { dup2(original_.number(), STDIN_FILENO); }

  Descriptor writer;

 private:
  Descriptor original_{dup(STDIN_FILENO)};
};

TEST_F(Batches, AreTheSameInEveryProcessWhereverTheyStop) {
  const TrainingDataSettings settings{{.source = {paths}}, {.sentences = 50, .batchesPerBlock = 3}};
  std::vector<std::string> expected(14);
  const auto one = open(settings);
  for (std::string& batch : expected) batch = bytes::pack(one->next().value_or(Batch{}));
  for (const int steps : {0, 1, 3, 4, 14}) {
    ThreadPeers::run([&](Peers& peers) {
      std::optional<ChunkedCorpus> corpus;
      if (peers.index() == 0) corpus.emplace(paths, storage);
      TrainingBatches batches(std::move(corpus), {{vocabulary, vocabulary}, kMaxLength}, settings, peers, stop);
      EXPECT_EQ(batches.fingerprint(1), one->fingerprint(1));
      batches.start(3, {});
      for (int step = 0; step < steps; ++step) EXPECT_EQ(bytes::pack(batches.next().value_or(Batch{})), expected[step]);
    });
  }
}

/// Lines of two columns, each with one word so long that its token weighs nothing beside it.
std::string longWords(int lines) {
  std::string text;
  for (int line = 0; line < lines; ++line) text += fmt::format("{0:a>600}\t{0:b>600}\n", line);
  return text;
}

TEST_F(Batches, BringEachProcessOnlyItsShareOfTheText) {
  const std::string text = longWords(48);
  paths = {folder.write("long.tsv", text)};
  ThreadPeers::run([&](ThreadPeers& peers) {
    BlockMaker maker(peers.index() == 0 ? readFrom(ChunkedCorpus(paths, storage), /*shuffles=*/true) : nullptr,
                     {{vocabulary, vocabulary}}, {{.source = {paths, 2}}}, peers, stop);
    EXPECT_EQ(maker.make(1, {.shuffleBytes = storage.memoryBytes}).value().records.sentences.size(), 48);
    EXPECT_LT(peers.bytesReceived(), 1.2 * text.size() / ThreadPeers::kCount);
  });
}

TEST_F(Batches, OfAResumedStreamAreFoundWithoutSendingTheTextBeforeThem) {
  const TrainingDataSettings settings{{.source = {{"stdin"}, 2}}, {.sentences = 2, .batchesPerBlock = 1}};
  const std::string used = longWords(40);
  const std::string rest = "a\ta\na a\ta\n";  // Fewer lines than processes, so one share is empty.
  const InputPipe input(used + rest);
  ThreadPeers::run([&](ThreadPeers& peers) {
    BlockMaker maker(peers.index() == 0 ? streamFrom({{"stdin"}}) : nullptr, {{vocabulary, vocabulary}}, settings,
                     peers, stop);
    const Block block = maker.make(1, {.blockStart = 40, .streamChecksum = checksumOf(used)}).value();
    EXPECT_EQ(block.records.sentences.lines, (std::vector<int64_t>{40, 41}));
    EXPECT_FALSE(block.streamDiffers);
    EXPECT_EQ(block.end.streamChecksum, checksumOf(used + rest));
    EXPECT_LT(peers.bytesReceived(), std::ssize(used) / 20);
  });
}

TEST_F(Batches, FromAStreamEndFailOrAreInterruptedInEveryProcess) {
  const TrainingDataSettings settings{
      {.source = {{"stdin"}, 2}}, {.sentences = 2, .batchesPerBlock = 1}, Shuffle::Nothing};
  const auto inEveryProcess = [&](const std::function<void(TrainingBatches&, const StopToken&, int)>& test) {
    ThreadPeers::run([&](Peers& peers) {
      const StopToken ownStop;
      TrainingBatches batches({}, {{vocabulary, vocabulary}}, settings, peers, ownStop);
      batches.start(1, {});
      EXPECT_EQ(batches.next().value().lines, (std::vector<int64_t>{0, 2}));
      test(batches, ownStop, peers.index());
    });
  };
  const std::string_view text = "a\ta\nshort\na\ta\na\ta\n";
  {
    const InputPipe silent(text);
    inEveryProcess([](TrainingBatches& batches, const StopToken& ownStop, int process) {
      if (process == 1) ownStop.request();
      EXPECT_FALSE(batches.next());
      EXPECT_FALSE(batches.hasEnded());
      EXPECT_EQ(std::pair(batches.position().epoch, batches.position().blockStart), std::pair(1L, 3L));
    });
  }
  {
    InputPipe ending(text);
    ending.writer.close();
    inEveryProcess([](TrainingBatches& batches, const StopToken& /*stop*/, int /*process*/) {
      EXPECT_EQ(linesOfEpoch(batches), std::vector<int64_t>{3});
      EXPECT_TRUE(batches.hasEnded());
      EXPECT_EQ(batches.skippedInLastEpoch()[Skip::Columns], 1);
    });
  }
  InputPipe truncated(Compressor::forName("x.gz")->run(text, true) + "\x1F");
  truncated.writer.close();
  inEveryProcess([](TrainingBatches& batches, const StopToken& /*stop*/, int /*process*/) {
    EXPECT_THROW(batches.next(), Error);
  });
}

TEST_F(Batches, DoNotWaitForOtherProcessesDuringAFailure) {
  /// The other process answers some calls, and then not until it is told to.
  struct Silent final : Peers {
    int count() const override { return 2; }
    std::vector<std::string> allGather(std::string own) override {
      awaitAnswer();
      return {own, own};
    }
    std::string scatter(std::vector<std::string> shares) override {
      awaitAnswer();
      return shares.front();
    }
    void awaitAnswer() {
      if (answers-- > 0) return;
      entered.count_down();
      released.wait();
    }
    int answers = 0;
    std::latch entered{1}, released{1};
  };
  static auto* const kPeers = new std::deque<Silent>;  // The detached thread may outlive the test.
  // After the constructor's call, the data thread reads, scatters the text, and gathers the tokens.
  for (const int answers : {1, 2, 3}) {
    Silent& peers = kPeers->emplace_back();
    peers.answers = answers;
    const auto fail = [&] {
      TrainingBatches batches(ChunkedCorpus(paths, {}), {{vocabulary, vocabulary}}, {{.source = {paths}}}, peers, stop);
      batches.start(1, {});
      peers.entered.wait();
      throw Error("a failure elsewhere");
    };
    EXPECT_THROW(fail(), Error);
    peers.released.count_down();
  }
}

TEST(ParallelReader, TellsWhetherALineHasArrivedAndMendsColumns) {
  InputPipe input("a\tb\nc");
  ParallelReader reader({{"stdin"}, 2, {1, 0}});
  std::vector<std::string> texts;
  const auto next = [&] { return !reader.wouldWait() && reader.next(texts) ? join(texts, "|") : "nothing"; };
  EXPECT_EQ(next(), "b|a");
  EXPECT_TRUE(reader.wouldWait());
  ASSERT_TRUE(input.writer.writeAll("\nd\te\tf\n"));
  EXPECT_EQ(next(), "|c");
  EXPECT_EQ(next(), "e|d");
  input.writer.close();
  EXPECT_FALSE(reader.wouldWait());
  EXPECT_FALSE(reader.next(texts));
}

}  // namespace
}  // namespace verso::test
