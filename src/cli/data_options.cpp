#include "cli/data_options.h"

#include <algorithm>

#include "common/error.h"
#include "tensors/cpu/cpu_backend.h"

namespace verso::cli {

TextSource textSource(const Config& config, std::string_view option, size_t streams) {
  const Values& paths = config.list(option);
  require<UsageError>(paths.size() == streams, "{} needs {} file{}, one for each stream of text, but got {}",
                      config.mention(option), streams, streams == 1 ? "" : "s", paths.size());
  return {paths};
}

Tokenizer tokenizerFor(const Config& config, Vocabularies vocabularies, int maxLength) {
  return {std::move(vocabularies), maxLength, std::min(config.integer("data-threads"), cpu::coreCount()),
          config.flag("right-left")};
}

BatchingSettings batchingSettings(const Config& config) {
  return {config.integer("mini-batch"), config.integer("mini-batch-words"), config.integer("maxi-batch"),
          config.choice<SortBy>("maxi-batch-sort",
                                {{"none", SortBy::Nothing}, {"src", SortBy::Source}, {"trg", SortBy::Target}})};
}

}  // namespace verso::cli
