#include "cli/commands.h"
#include "cli/inference.h"
#include "cli/model_options.h"
#include "cli/paths.h"
#include "cli/search_options.h"
#include "common/error.h"
#include "common/log.h"
#include "common/stopwatch.h"

namespace verso::cli {

int score(Config& config, const std::vector<std::string>& words) {
  const std::string& summary = config.text("summary");
  const bool normalize = config.flag("normalize");
  const DetailFields details(config);
  require<UsageError>(summary.empty() || (!normalize && details.empty()),
                      "{} prints no sentences, so leave out normalize, alignment and word-scores",
                      config.mention("summary"));
  Inference inference(config, modelPath(config, "model"), oneForEachStream(config, "train-sets"));
  logInvocation(words, config);

  const Stopwatch stopwatch;
  Cost total;
  const auto scoreBatch = [&](Graph& graph, const Batch& batch) {
    std::vector<std::string> texts;
    for (const ScoredSentence& scored : scoreSentences(graph, inference.model(), batch)) {
      Cost sentence;
      sentence.addSentence(scored.tokenScores);
      total.addSentence(scored.tokenScores);
      texts.push_back(
          fmt::format("{:.6f}{}", -sentence.as(normalize ? CostType::MeanPerWord : CostType::Sum), details(scored)));
    }
    return texts;
  };
  inference.run(scoreBatch, [&](int64_t /*line*/, const std::string& text) {
    if (summary.empty()) inference.output().write(text);
  });
  if (!summary.empty()) inference.output().write(fmt::format("{:g}", total.as(costTypeNamed(summary))));
  inference.output().close();
  log::info("Total {}log probs {:g} : Total sentences {} : Total words {}", normalize ? "normalized " : "", total.loss,
            total.sentences, total.labels);
  log::info("Total time: {:.5f}s wall", stopwatch.seconds());
  return 0;
}

}  // namespace verso::cli
