#include "config/settings/data_options.h"

#include <algorithm>
#include <numeric>

#include "common/error.h"
#include "config/settings/model_type.h"
#include "package/run_files.h"

namespace verso {
namespace {

constexpr size_t kMaxColumns = 1000;

bool isLoneStream(const Values& paths) {
  return paths.size() == 1 && LineReader::isStandardInput(paths[0]);
}

bool isColumnNumber(const std::string& text) {
  return !text.empty() && text.size() < 10 && text.find_first_not_of("0123456789") == std::string::npos;
}

/// A field beside the text, such as the alignment.
struct Annotation {
  const char* option;
  const char* type;  ///< Its name in input-types.
  std::optional<size_t> column;
  std::string path;
};

/// The annotations that the text may have among its fields.
struct Annotations {
  Annotation alignment{"guided-alignment", "alignment"};
  Annotation weights{"data-weighting", "weight"};

  size_t columns() const { return (alignment.column ? 1 : 0) + (weights.column ? 1 : 0); }
};

/// As the options of a training run name them.
Annotations annotationsFromOptions(const Config& config) {
  Annotations annotations;
  for (Annotation* annotation : {&annotations.alignment, &annotations.weights}) {
    const std::string& given = config.text(annotation->option);
    if (isColumnNumber(given)) {
      annotation->column = std::stoul(given);
    } else if (given != "none") {
      annotation->path = given;
    }
  }
  return annotations;
}

/// Adds the columns that input-types marks.
Annotations withMarkedColumns(const Config& config, Annotations annotations) {
  const Values& types = config.list("input-types");
  for (Annotation* annotation : {&annotations.alignment, &annotations.weights}) {
    const size_t marked = std::find(types.begin(), types.end(), annotation->type) - types.begin();
    if (marked == types.size()) continue;
    require<UsageError>(std::count(types.begin(), types.end(), annotation->type) == 1, "{} has '{}' twice",
                        config.mention("input-types"), annotation->type);
    if (!annotation->path.empty() || annotation->column.value_or(marked) != marked) {
      throw UsageError("{} has '{}' in column {}, but {} is '{}'; keep one", config.mention("input-types"),
                       annotation->type, marked, annotation->option, config.text(annotation->option));
    }
    annotation->column = marked;
  }
  return annotations;
}

/// Puts the text fields in the order of the sides.
void reorder(const Config& config, std::vector<size_t>& fields) {
  const Values& order = config.list("input-reorder");
  if (order.empty()) return;
  Values numbers;
  for (size_t i = 0; i < fields.size(); ++i) numbers.push_back(std::to_string(i));
  require<UsageError>(std::is_permutation(order.begin(), order.end(), numbers.begin(), numbers.end()),
                      "{} should have each number from 0 to {} once", config.mention("input-reorder"),
                      fields.size() - 1);
  const std::vector<size_t> given = fields;
  for (size_t i = 0; i < fields.size(); ++i) fields[i] = given[std::stoul(order[i])];
}

/// The files that an option names.
struct InputFiles {
  std::string_view option;
  Values paths;
  bool isTsv = false;
  size_t statedFields = 0;  ///< The number of files, or of columns if the user has stated that.
};

/// One stream cannot hold several sides in any other way.
bool wantsTsv(const Config& config, size_t sides) {
  return config.flag("tsv") || (config.command() != kDecode && sides > 1 && isLoneStream(config.list("train-sets")));
}

InputFiles inputFiles(const Config& config, std::string_view option, bool isTsv) {
  Values paths = config.list(option);
  if (paths.empty() && config.flag("tsv")) paths = {"stdin"};
  require<UsageError>(!isTsv || paths.size() == 1, "{} takes one file with tsv, but got {}", config.mention(option),
                      paths.size());
  const size_t stated = isTsv ? config.integer("tsv-fields") : paths.size();
  return {option, std::move(paths), isTsv, stated};
}

/// Finds the text of the sides, and the annotations, among the fields of the files.
TrainingText layOut(const Config& config, const InputFiles& files, size_t sides, const Annotations& annotations) {
  const bool joins = config.flag("input-join-fields");
  require<UsageError>(!joins || sides == 1, "{} makes one side, but {} are needed", config.mention("input-join-fields"),
                      sides);
  const size_t stated = files.statedFields;
  const size_t fields = joins ? std::max(stated, annotations.columns() + 1) : sides + annotations.columns();
  require<UsageError>(files.isTsv || stated == fields, "{} needs {} file{}, one for each side, but got {}",
                      config.mention(files.option), fields, fields == 1 ? "" : "s", stated);
  require<UsageError>(stated == 0 || stated == fields, "{} is {}, but the text, alignments and weights make {}",
                      config.mention("tsv-fields"), stated, fields);
  require<UsageError>(fields <= kMaxColumns, "{} is above {}", config.mention("tsv-fields"), kMaxColumns);

  TrainingText text;
  TextSource& source = text.source = {.paths = files.paths, .columns = files.isTsv ? fields : 0, .joined = joins};
  source.picked.resize(fields);
  std::iota(source.picked.begin(), source.picked.end(), 0);
  const auto place = [&](const Annotation& annotation, std::optional<size_t>& field) {
    if (annotation.column) {
      require<UsageError>(std::erase(source.picked, *annotation.column) == 1,
                          "{} is in column {}, but needs one of its own from 0 to {}", annotation.option,
                          *annotation.column, fields - 1);
      field = annotation.column;
    } else if (!annotation.path.empty()) {
      field = source.fields();
      source.paths.push_back(annotation.path);
    }
  };
  place(annotations.alignment, text.alignmentField);
  place(annotations.weights, text.weightField);
  reorder(config, source.picked);
  if (source.picked.size() == source.fields() && std::is_sorted(source.picked.begin(), source.picked.end()))
    source.picked.clear();
  return text;
}

TrainingText layOutTraining(const Config& config, size_t sides) {
  const InputFiles files = inputFiles(config, "train-sets", wantsTsv(config, sides));
  const Annotations named = annotationsFromOptions(config);
  if (files.isTsv || files.statedFields == config.list("input-types").size())
    return layOut(config, files, sides, withMarkedColumns(config, named));
  for (const Annotation& annotation : {named.alignment, named.weights}) {
    require<UsageError>(!annotation.column,
                        "--{} is a column's number, but the training text is not TSV; set tsv, or name a file",
                        annotation.option);
  }
  return layOut(config, files, sides, named);
}

}  // namespace

/// A model keeps the input-types of its training, so they are heeded only where they are sure to apply.
TextSource inputSource(const Config& config, std::string_view option, size_t sides) {
  const InputFiles files = inputFiles(config, option, wantsTsv(config, sides));
  const size_t types = config.list("input-types").size();
  const bool isAnnotated = files.statedFields == types && types > sides;
  return layOut(config, files, sides, isAnnotated ? withMarkedColumns(config, {}) : Annotations{}).source;
}

/// Validation has only text, in as many columns as the training text has for that.
TextSource validationSource(const Config& config, size_t sides) {
  InputFiles files = inputFiles(config, "valid-sets", wantsTsv(config, sides) && config.list("valid-sets").size() == 1);
  if (files.isTsv) files.statedFields = layOutTraining(config, sides).source.textFields();
  return layOut(config, files, sides, {}).source;
}

TrainingText trainingText(const Config& config, size_t sides) {
  TrainingText text = layOutTraining(config, sides);
  require<UsageError>(!text.alignmentField || sides == 2,
                      "guided alignment needs one source and one target, but type {} has {} sides", config.text("type"),
                      sides);
  const Values& types = config.list("input-types");
  for (const auto& [type, field] : {std::pair{"alignment", text.alignmentField}, {"weight", text.weightField}}) {
    require<UsageError>(field || std::find(types.begin(), types.end(), type) == types.end(),
                        "{} has '{}', but the training text has no such field; set tsv, or name its file",
                        config.mention("input-types"), type);
  }
  text.weighsWords = text.weightField && config.text("data-weighting-type") == "word";
  text.crop = config.flag("max-length-crop");
  text.allCapsEvery = config.integer("all-caps-every");
  text.titleCaseEvery = config.integer("english-title-case-every");
  text.keepsSourceText = config.flag("growing-vocabulary");
  for (const std::string& alpha : config.list("sentencepiece-alphas"))
    text.alphas.push_back(static_cast<float>(parseNumber(alpha).value()));
  require<UsageError>(text.alphas.size() <= sides, "{} has {} values for {} sides",
                      config.mention("sentencepiece-alphas"), text.alphas.size(), sides);
  return text;
}

Tokenizer tokenizerFor(const Config& config, Vocabularies vocabularies, int maxLength, int cores) {
  // In validation, translations must be in the form of their references.
  const bool writesPieces = config.flag(config.command() == kDecode ? "no-spm-decode" : "no-spm-encode");
  return {.vocabularies = std::move(vocabularies),
          .maxLength = maxLength,
          .threads = std::min(config.integer("data-threads"), cores),
          .reversed = config.flag("right-left"),
          .readsPieces = config.flag("no-spm-encode"),
          .writesPieces = writesPieces,
          .sources = sideCount(config) - 1,
          .splitLength = config.command() == kScore ? 0 : config.integer("split-length")};
}

BatchingSettings batchingSettings(const Config& config) {
  return {config.integer("mini-batch"), config.integer("mini-batch-words"), config.integer("maxi-batch"),
          config.choice<SortBy>("maxi-batch-sort",
                                {{"none", SortBy::Nothing}, {"src", SortBy::Source}, {"trg", SortBy::Target}})};
}

CorpusStorage corpusStorage(const Config& config) {
  if (config.flag("shuffle-in-ram")) return {.memoryBytes = CorpusStorage::kUnlimited};
  const bool caches = config.flag("corpus-cache") && !config.flag("dry-run");
  return {int64_t{config.integer("shuffle-memory")} << 20, caches ? RunFiles(config.text("model")).corpusCache() : "",
          config.text("tempdir")};
}

TrainingDataSettings trainingDataSettings(const Config& config) {
  const auto shuffle = config.choice<Shuffle>(
      "shuffle", {{"data", Shuffle::Data}, {"batches", Shuffle::Batches}, {"none", Shuffle::Nothing}});
  const Amount warmUp = config.amount("mini-batch-warmup");
  TrainingDataSettings settings{
      .text = trainingText(config, sideCount(config)),
      .batching = batchingSettings(config),
      .shuffle = config.flag("no-shuffle") ? Shuffle::Nothing : shuffle,
      .shuffleBytes = corpusStorage(config).memoryBytes,
      .warmUp = {warmUp.count, static_cast<BatchWarmUp::Unit>(warmUp.unit), config.flag("mini-batch-round-up")}};
  require<UsageError>(settings.shuffle != Shuffle::Data || !settings.text.source.readsStandardInput(),
                      "standard input cannot be shuffled as a whole; set shuffle to batches or none");
  return settings;
}

}  // namespace verso
