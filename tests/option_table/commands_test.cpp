// Runs the commands in this process on a tiny model, to see what each does with every option of the table.

#include "cli/commands.h"

#include <fcntl.h>
#include <unistd.h>

#include <mutex>
#include <set>

#include "cli/command_line.h"
#include "common/descriptor.h"
#include "common/error.h"
#include "common/text.h"
#include "scratch_folder.h"

namespace verso::test {
namespace {

namespace fs = std::filesystem;

const std::string kCpuTraining = "train --log-level off --cpu-threads 1 --sigterm exit-immediately ";
const std::string kTraining =
    kCpuTraining +
    "-t a.txt b.txt -v words.yml words.yml --type transformer --dim-emb 8 --transformer-dim-ffn 8 --transformer-heads "
    "2 --seed 1 --after 1u --after-batches 1 --precision float32 --disp-freq 1u ";
// Too long for a string's own buffer, so that freeing it twice shows.
const std::string kModel = "first-training-run/model.npz";

/// Each command as it is commonly used. What it writes is named `new`, or is in a folder of that name.
const std::vector<std::string> kPlainUses{kTraining + "-m new/model.npz --pretrained-model " + kModel,
                                          "decode --log-level off --cpu-threads 1 -i a.txt -b 2 -m " + kModel,
                                          "score --log-level off --cpu-threads 1 -t a.txt b.txt -m " + kModel,
                                          "evaluate --cpu-threads 1 -t a.txt b.txt -i b.txt -b 2 -m " + kModel,
                                          "convert --to new/model.bin --from " + kModel,
                                          "average -o new/model.npz -m " + kModel,
                                          "inspect " + kModel,
                                          "report -o stdout " + kModel,
                                          "vocab",
                                          "completion",
                                          "manual"};

/// These turn on the features that have options of their own.
const std::vector<std::string> kFurtherUses{
    kTraining +
        "-m new/model.npz --valid-sets a.txt b.txt --valid-metrics chrf --valid-translation-output new/valid.txt -b 1 "
        "--mini-batch-fit --lr-decay 0.5 --guided-alignment links.txt --data-weighting weights.txt "
        "--growing-vocabulary",
    kCpuTraining +
        "--dry-run -m new/model.npz --tsv -t pairs.tsv -v new/a.spm new/a.spm --dim-vocabs 400 400 --type s2s "
        "--dim-emb 8 --dim-rnn 8",
    kCpuTraining + "-m new/model.npz -t a.txt b.txt --after 1u --time-budget 1h",
    "decode --log-level off --cpu-threads 1 --tsv -i a.txt -b 1 --alignment -m " + kModel,
    "score --log-level off --cpu-threads 1 --tsv -t pairs.tsv --alignment -m " + kModel,
    "score --log-level off --cpu-threads 1 --n-best -t a.txt list.txt -m " + kModel,
    "convert --shortlist table.txt -V words.yml words.yml --dump new/lex.bin",
    "convert --shortlist table.txt -V words.yml words.yml --dump-shortlist new/lex.bin"};

/// Connects a standard stream to a file while it lives.
class Redirection {
 public:
  Redirection(int stream, const char* path, int mode) : stream_(stream), original_(dup(stream)) {
    std::fflush(stdout);
    dup2(Descriptor(open(path, mode)).number(), stream);
  }
  ~Redirection() {
    std::fflush(stdout);
    dup2(original_.number(), stream_);
  }

 private:
  int stream_;
  Descriptor original_;
};

Config flagsOf(const std::string& use) {
  const std::vector<std::string_view> words = splitAt(use, " ");
  return cli::parseFlags(cli::commandNamed(std::string(words[0])).trait, {words.begin() + 1, words.end()});
}

const cli::Command& commandOf(const Config& flags) {
  return *std::ranges::find(cli::commands(), flags.command(), &cli::Command::trait);
}

void run(const Config& flags) {
  fs::remove_all("new");
  fs::create_directory("new");
  const Redirection input(STDIN_FILENO, "a.txt", O_RDONLY);
  const Redirection output(STDOUT_FILENO, "/dev/null", O_WRONLY);
  cli::Console console;
  cli::runCommand(commandOf(flags), flags, {"verso"}, console);
}

class OptionTable : public testing::Test {
 protected:
  void SetUp() override {
    fs::current_path(folder_ / "");
    folder_.write("a.txt", "red fox\nblue bird\n");
    folder_.write("b.txt", "roter fuchs\nblauer vogel\n");
    folder_.write("pairs.tsv", "red fox\troter fuchs\nblue bird\tblauer vogel\n");
    folder_.write("links.txt", "0-0\n1-1\n");
    folder_.write("weights.txt", "1\n2\n");
    folder_.write("list.txt", "0 ||| fuchs ||| F0= 0 ||| 0\n1 ||| vogel ||| F0= 0 ||| 0\n");
    folder_.write("table.txt", "fuchs fox 0.9\n");
    run(flagsOf(kTraining + "-m " + kModel));
  }
  void TearDown() override { fs::current_path(start_); }

 private:
  ScratchFolder folder_;
  fs::path start_ = fs::current_path();
};

TEST_F(OptionTable, EveryOptionIsReadOrRefusedOrListedAsWithoutEffect) {
  std::mutex mutex;
  std::set<std::pair<Trait, std::string_view>> read{{kTrain, "no-nccl"}};  // Only a run on several GPUs reads this.
  for (const std::vector<std::string>& uses : {kPlainUses, kFurtherUses}) {
    for (const std::string& use : uses) {
      const Config flags = flagsOf(use);
      const auto note = [&](const Option& option) {
        const std::lock_guard lock(mutex);
        read.emplace(flags.command(), option.name());
      };
      EXPECT_NO_THROW(run(flags.watched(note))) << use;
    }
  }
  for (const cli::Command& command : cli::commands()) {
    for (const Option* option : optionsOf(command.trait)) {
      SCOPED_TRACE(fmt::format("{} --{}", command.name, option->name()));
      if (option->is(kRefused)) {
        const std::string other = option->kind == Kind::Flag ? "true" : "7";
        EXPECT_THROW(Config::ofFlags(command.trait, {{std::string(option->name()), {other}}}), UsageError);
      } else {
        EXPECT_EQ(read.contains({command.trait, option->name()}), !option->is(kNoEffect));
      }
    }
  }
}

/// The library's own exceptions say things like "stoi" or "map::at", which tell a user nothing.
bool isMeantForUsers(std::string_view message) {
  return splitAt(message, " ").size() > 3 && message.find("::") == std::string_view::npos &&
         !message.starts_with("internal");
}

TEST_F(OptionTable, AnOddValueWorksOrGetsAMessage) {
  const std::vector<Values> oddValues{{}, {""}, {"?"}, {"0"}, {"-1"}, {"2147483647"}, {"1e30"}, Values(6, "1")};
  for (const std::string& use : kPlainUses) {
    const Config flags = flagsOf(use);
    for (const Option* option : optionsOf(flags.command())) {
      // An untrained model's translations end only at the length limit.
      if (option->is(kNoEffect) || (flags.command() == kDecode && option->name() == "max-length-factor")) continue;
      for (const Values& values : oddValues) {
        try {
          const Config odd = flags.with(option->name(), values, "");
          if (odd.valuesOf(*option) != flags.valuesOf(*option)) run(odd);
        } catch (const std::exception& failure) {
          EXPECT_TRUE(isMeantForUsers(failure.what()))
              << commandOf(flags).name << " --" << option->name() << " " << join(values, " ") << ": " << failure.what();
        }
      }
    }
  }
}

}  // namespace
}  // namespace verso::test
