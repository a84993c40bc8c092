#include "cli/commands.h"
#include "common/error.h"
#include "common/log.h"
#include "common/text_files.h"
#include "common/utf8.h"
#include "data/word_vocabulary.h"

namespace verso::cli {

int vocab(Config& config, const std::vector<std::string>& /*words*/) {
  const int size = config.integer("max-size");
  require<UsageError>(size != 1, "--max-size is 1, but </s> and <unk> alone make 2");
  WordCounts counts;
  LineReader input("stdin");
  int64_t skipped = 0;
  int64_t firstSkipped = 0;
  for (std::string line; input.next(line);) {
    if (utf8::isText(line)) {
      counts.add(line);
    } else if (skipped++ == 0) {
      firstSkipped = input.linesRead();
    }
  }
  if (skipped > 0)
    log::warn("Skipped {} lines of stdin with invalid UTF-8 or NUL bytes, from line {} on", skipped, firstSkipped);

  std::string text = counts.toVocabulary(WordFormat::Yaml, size);
  text.pop_back();  // The writer ends the last line.
  LineWriter output("stdout");
  output.write(text);
  output.close();
  return 0;
}

}  // namespace verso::cli
