#include "cli/model_options.h"

#include <algorithm>
#include <cstdio>
#include <filesystem>

#include "cli/commands.h"
#include "cli/config_file.h"
#include "common/error.h"
#include "common/log.h"
#include "common/text.h"
#include "data/word_vocabulary.h"
#include "models/model.h"
#include "training/checkpoint.h"

namespace verso::cli {
namespace {

/// The release of Marian whose meaning our files have.
constexpr const char* kMarianVersion = "v1.12.43";
constexpr int kMaxLayers = 1000;
constexpr int kMaxWidth = 1 << 20;

bool predatesExactGelu(const std::string& version) {
  std::array<int, 3> numbers{};
  return std::sscanf(version.c_str(), "v%4d.%4d.%4d", &numbers[0], &numbers[1], &numbers[2]) == 3 &&
         numbers < std::array{1, 12, 3};
}

int alignmentLayer(const Config& config) {
  const char* option = "transformer-guided-alignment-layer";
  const int layers = config.integer("dec-depth");
  for (int layer = 1; layer < layers; ++layer) {
    if (config.text(option) == std::to_string(layer)) return layer;
  }
  require<UsageError>(config.text(option) == "last" || config.text(option) == std::to_string(layers),
                      "{} is '{}', but should be last, or from 1 to {}", config.mention(option), config.text(option),
                      layers);
  return layers;
}

}  // namespace

Architecture::Architecture(Config& config, const NpzReader* file, bool usesStoredOptions)
    : config_(config),
      growsWithoutFile_(
          config.command() == kTrain && config.flag("growing-vocabulary") &&
          (file == nullptr || file->contains(kGrownVocabularyMember) || file->contains(kGrowthStateMember))) {
  if (file != nullptr) {
    const std::vector<std::string> names = file->names();
    outputStoredByColumns_ = std::any_of(
        names.begin(), names.end(), [](const std::string& name) { return name.ends_with("decoder_ff_logit_out_W"); });
    if (file->contains(kGrownVocabularyMember)) {
      grownVocabulary_ = file->text(kGrownVocabularyMember, kMaxVocabularyBytes);
      sizesFrom_ = file->path();
      config.set("dim-vocabs",
                 {std::to_string(file->shapeOf(kSourceTable).at(0)), std::to_string(wantedVocabularySize(config, 1))},
                 file->path());
    }
    if (usesStoredOptions && file->contains(kArchitectureMember) && !config.flag("ignore-model-config")) adopt(*file);
  }
  check();
}

void Architecture::adopt(const NpzReader& file) {
  Config stored(config_.command());
  for (YamlEntry& entry : parseYamlMap(file.text(kArchitectureMember), file.path())) {
    if (entry.key == "version" && entry.values && predatesExactGelu(join(*entry.values, " ")))
      oldVersion_ = join(*entry.values, " ");
    const Option* option = config_.find(entry.key);
    if (option == nullptr || !option->is(kStored)) continue;
    entry.origin = file.path();
    apply(stored, entry);
    if (entry.key == "dim-vocabs") {
      sizesFrom_ = file.path();  // The sizes asked for are only limits, so they are compared with the vocabularies.
    } else if (config_.isSet(entry.key) && !option->is(kNoEffect) &&
               config_.list(entry.key) != stored.list(entry.key)) {
      const std::string conflict =
          fmt::format("{} is '{}', but {} was made with '{}'", config_.mention(entry.key),
                      join(config_.list(entry.key), " "), file.path(), join(stored.list(entry.key), " "));
      require<UsageError>(config_.command() != kTrain, "{}; restore the value, or train into another --model",
                          conflict);
      log::warn("{}, which is used", conflict);
    }
  }
  config_.overlay(stored);
}

void Architecture::check() const {
  require<UsageError>(config_.text("type") == "transformer", "{} is '{}'{}, but Verso implements only 'transformer'",
                      config_.mention("type"), config_.text("type"), config_.isSet("type") ? "" : " by default");
  require<UsageError>(config_.integer("dim-emb") % config_.integer("transformer-heads") == 0,
                      "{} is {}, which does not divide dim-emb {}", config_.mention("transformer-heads"),
                      config_.integer("transformer-heads"), config_.integer("dim-emb"));
  const auto requireAtMost = [&](std::initializer_list<const char*> options, int limit) {
    for (const char* option : options) {
      require<UsageError>(config_.integer(option) <= limit, "{} is {}, but should be at most {}",
                          config_.mention(option), config_.integer(option), limit);
    }
  };
  requireAtMost({"enc-depth", "dec-depth", "transformer-ffn-depth", "transformer-decoder-ffn-depth"}, kMaxLayers);
  requireAtMost({"dim-emb", "transformer-dim-ffn", "transformer-decoder-dim-ffn"}, kMaxWidth);
  for (const auto& [option, allowed] : {std::pair{"transformer-preprocess", "dnr"},
                                        {"transformer-postprocess-emb", "dnr"},
                                        {"transformer-postprocess", "danrh"},
                                        {"transformer-postprocess-top", "danrh"}}) {
    require<UsageError>(config_.text(option).find_first_not_of(allowed) == std::string::npos,
                        "{} is '{}', but may hold only the letters {}", config_.mention(option), config_.text(option),
                        allowed);
  }
}

std::shared_ptr<const Vocabulary> Architecture::loadSourceVocabulary(const std::string& path, int size) const {
  if (grownVocabulary_.empty()) {
    return growsWithoutFile_ && !fileExists(path) ? parseWordVocabulary("</s>: 0\n<unk>: 1\n", path, size)
                                                  : loadVocabulary(path, size);
  }
  const std::string own = Checkpoint::grownVocabularyPathOf(sizesFrom_);
  const auto resolved = [](const std::string& name) {
    return std::filesystem::weakly_canonical(std::filesystem::absolute(name));
  };
  require(
      growsWithoutFile_ || resolved(path) == resolved(own) || readText(path, kMaxVocabularyBytes) == grownVocabulary_,
      "{} is not the vocabulary that grew with {}; use the one saved with it, {}", path, sizesFrom_, own);
  return parseWordVocabulary(grownVocabulary_, sizesFrom_, size);
}

Vocabularies Architecture::loadVocabularies() {
  const Values& paths = oneForEachStream(config_, "vocabs");
  Vocabularies vocabularies;
  Values sizes;
  for (size_t stream = 0; stream < paths.size(); ++stream) {
    const int wanted = wantedVocabularySize(config_, stream);
    const bool shared = stream > 0 && grownVocabulary_.empty() && paths[stream] == paths[0] &&
                        wanted == wantedVocabularySize(config_, 0);
    vocabularies.push_back(shared        ? vocabularies[0]
                           : stream == 0 ? loadSourceVocabulary(paths[0], wanted)
                                         : loadVocabulary(paths[stream], wanted));
    const int size = vocabularies.back()->size();
    require(sizesFrom_.empty() || wanted == 0 || size == wanted,
            "{} has {} tokens, but {} was trained with {}; use the vocabulary that it was trained with", paths[stream],
            size, sizesFrom_, wanted);
    sizes.push_back(std::to_string(size));
  }
  config_.set("dim-vocabs", sizes, "");
  return vocabularies;
}

ModelSettings Architecture::settings() const {
  const Config& config = config_;
  const auto forDecoder = [&](const std::string& name) {
    const int own = config.integer("transformer-decoder-" + name);
    return own > 0 ? own : config.integer("transformer-" + name);
  };
  ModelSettings model{
      .sourceVocabulary = wantedVocabularySize(config, 0),
      .targetVocabulary = wantedVocabularySize(config, 1),
      .width = config.integer("dim-emb"),
      .heads = config.integer("transformer-heads"),
      .encoder = {config.integer("enc-depth"), config.integer("transformer-dim-ffn"),
                  config.integer("transformer-ffn-depth")},
      .decoder = {config.integer("dec-depth"), forDecoder("dim-ffn"), forDecoder("ffn-depth")},
      .activation = config.choice<Activation>("transformer-ffn-activation",
                                              {{"", Activation::None},
                                               {"relu", Activation::Relu},
                                               {"swish", Activation::Swish},
                                               {"gelu", oldVersion_.empty() ? Activation::Gelu : Activation::QuickGelu},
                                               {"sigmoid", Activation::Sigmoid}}),
      .preprocess = config.text("transformer-preprocess"),
      .postprocess = config.text("transformer-postprocess"),
      .postprocessEmbeddings = config.text("transformer-postprocess-emb"),
      .postprocessTop = config.text("transformer-postprocess-top"),
      .tieSource = config.flag("tied-embeddings-all") || config.flag("tied-embeddings-src"),
      .tieOutput = config.flag("tied-embeddings-all") || config.flag("tied-embeddings"),
      .outputBias = !config.flag("output-omit-bias"),
      .outputStoredByColumns = outputStoredByColumns_,
      .attentionProjection = !config.flag("transformer-no-projection"),
      .positions = !config.flag("transformer-disable-position-embeddings"),
      .depthScaling = config.flag("transformer-depth-scaling")};
  require<UsageError>(
      !model.tieSource || model.sourceVocabulary == model.targetVocabulary,
      "tied embeddings need vocabularies of one size, but {} has {} tokens and {} has {}; use one for both",
      config.list("vocabs")[0], model.sourceVocabulary, config.list("vocabs")[1], model.targetVocabulary);
  if (config.command() != kTrain) {
    if (!config.text("alignment").empty()) model.alignmentLayer = alignmentLayer(config);
  } else {
    model.exactNormGradient = config.text("norm-gradient") == "exact";
    model.dropout = {config.number("dropout-src"), config.number("dropout-trg"), config.number("transformer-dropout"),
                     config.number("transformer-dropout-attention"), config.number("transformer-dropout-ffn")};
  }
  return model;
}

std::string Architecture::toYaml(int sourceVocabulary) const {
  Config current = config_;
  current.set("dim-vocabs", {std::to_string(sourceVocabulary), config_.list("dim-vocabs")[1]}, "");
  // An old version stays with its weights, since it says which gelu they were trained with.
  const std::string version =
      oldVersion_.empty() ? kMarianVersion : oldVersion_.substr(0, oldVersion_.find_first_not_of("v.0123456789"));
  return current.toYaml([](const Option& option) { return option.is(kStored); }) +
         fmt::format("version: {} {}\n", version, versionText());
}

size_t textStreams(const Config& config) {
  const std::string& type = config.text("type");
  return type.starts_with("lm") ? 1 : type.find("multi-") != std::string::npos ? 3 : 2;
}

const Values& oneForEachStream(const Config& config, std::string_view option) {
  const Values& paths = config.list(option);
  require<UsageError>(paths.size() == textStreams(config),
                      "{} needs {} files for type {}, the target's last, but got {}", config.mention(option),
                      textStreams(config), config.text("type"), paths.size());
  return paths;
}

int wantedVocabularySize(const Config& config, size_t stream) {
  const Values& sizes = config.list("dim-vocabs");
  const int size = stream < sizes.size() ? std::stoi(sizes[stream]) : 0;
  require<UsageError>(size == 0 || (size >= 2 && size <= kMaxVocabulary), "{} is {}, but should be 0, or from 2 to {}",
                      config.mention("dim-vocabs"), size, kMaxVocabulary);
  return size;
}

}  // namespace verso::cli
