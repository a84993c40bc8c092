#include "config/config.h"

#include <gtest/gtest.h>

#include <algorithm>

#include "common/error.h"
#include "common/text.h"
#include "config/command_files.h"
#include "config/presets.h"

namespace verso {
namespace {

TEST(Config, StacksWithoutChangingItsLayers) {
  const Config lower = Config::ofFlags(kTrain, {{"learn-rate", {"0.5"}}, {"seed", {"3"}}});
  const Config upper(kTrain, {{"seed", Values{"4"}, "a.yml, line 2"}});
  const Config both = upper.over(lower);
  EXPECT_EQ(both.options(), (Options{{"learn-rate", {"0.5"}}, {"seed", {"4"}}}));
  EXPECT_EQ(both.mention("seed"), "a.yml, line 2: seed");
  EXPECT_EQ(both.without("seed").text("seed"), "0");
  EXPECT_EQ(lower.text("seed"), "3");
  EXPECT_FALSE(upper.isSet("learn-rate"));
}

TEST(Config, ReadsTimesAsPeopleWriteThem) {
  const auto secondsOf = [](const char* text) {
    return Config::ofFlags(kTrain, {{"time-budget", {text}}}).seconds("time-budget");
  };
  for (const auto& [text, seconds] :
       {std::pair{"90s", 90}, {"10M", 600}, {"1.5h", 5400}, {"1h 30min", 5400}, {"2 days", 172800}, {"0", 0}})
    EXPECT_EQ(secondsOf(text), seconds) << text;
  for (const char* text : {"10", "1h30", "m10", "-5m", "5ms", "1:30", "1,5h", "", "infs", "1e30s"})
    EXPECT_THROW(secondsOf(text), UsageError) << text;
}

TEST(Presets, ExistForEveryTaskAndYieldToTheUser) {
  for (const std::string_view task : splitAt(Config(kTrain).find("task")->choices, "|")) {
    const Config flags = Config::ofFlags(kTrain, {{"task", {std::string(task)}}, {"dim-emb", {"24"}}});
    const Config config = withPresets(flags, flags);
    EXPECT_EQ(config.text("type"), "transformer") << task;
    EXPECT_TRUE(config.isFromPreset("type") && !config.isFromPreset("dim-emb")) << task;
    EXPECT_EQ(config.integer("dim-emb"), 24) << task;
  }
}

TEST(CommandFiles, HoldEveryOptionThatIsAPath) {
  for (unsigned command = 1; command <= kLastCommand; command *= 2) {
    for (const Option* option : optionsOf(command)) {
      if ((option->kind != Kind::Path && option->kind != Kind::PathOrColumn) || option->is(kRefused)) continue;
      Options flags{{std::string(option->name()), {"marked"}}};
      if (option->name().starts_with("dump")) flags["shortlist"] = {"lex"};
      const CommandFiles files = filesOf(Config::ofFlags(static_cast<Trait>(command), flags));
      const auto isMarked = [](const CommandFiles::File& file) { return file.path == "marked"; };
      const bool isRead = std::ranges::any_of(files.inputs, isMarked) || std::ranges::count(files.models, "marked") > 0;
      const bool isWritten =
          std::ranges::any_of(files.outputs, isMarked) || (files.run && files.run->model() == "marked");
      EXPECT_NE(isRead, isWritten) << option->name();
    }
  }
}

}  // namespace
}  // namespace verso
