#include "cli/commands.h"
#include "cli/data_options.h"
#include "cli/inference.h"
#include "cli/model_options.h"
#include "cli/paths.h"
#include "cli/search_options.h"
#include "common/error.h"
#include "common/log.h"
#include "common/stopwatch.h"
#include "common/text.h"

namespace verso::cli {

int decode(Config& config, const std::vector<std::string>& words) {
  const Values& inputs = config.list("input");
  require<UsageError>(inputs.size() == 1, "{} needs one file, but got {}", config.mention("input"), inputs.size());
  const SearchSettings settings = searchSettings(config);
  const DetailFields details(config);
  Inference inference(config, modelPath(config, "models"), inputs);
  logInvocation(words, config);

  const Stopwatch stopwatch;
  const BeamSearch search(inference.model(), inference.target(), settings);
  const Tokenizer tokenizer = tokenizerFor(config, inference.vocabularies(), config.integer("max-length"));
  const bool nBest = config.flag("n-best");

  const auto textOf = [&](const Translation& translation) {
    return tokenizer.decode(translation.tokens) + details(translation);
  };
  const auto translate = [&](Graph& graph, const Batch& batch) {
    std::vector<std::string> texts;
    for (const std::vector<Translation>& beam : search.translate(graph, batch)) {
      std::vector<std::string> entries;
      for (size_t rank = 0; nBest && rank < beam.size(); ++rank) {
        entries.push_back(fmt::format("{} ||| {} ||| F0= {:g} ||| {:g}", batch.lines[texts.size()], textOf(beam[rank]),
                                      beam[rank].logProbability, beam[rank].score));
      }
      texts.push_back(nBest ? join(entries, "\n") : textOf(beam.front()));
    }
    return texts;
  };
  const bool logsTranslations = !config.flag("quiet-translation") && !nBest;
  inference.run(translate, [&](int64_t line, const std::string& text) {
    if (logsTranslations) log::info("Best translation {} : {}", line, text);
    inference.output().write(text);
  });
  inference.output().close();
  log::info("Total time: {:.5f}s wall", stopwatch.seconds());
  return 0;
}

}  // namespace verso::cli
