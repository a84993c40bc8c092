#include "config/settings/architecture.h"

#include <algorithm>
#include <cstdio>
#include <optional>

#include "common/error.h"
#include "common/log.h"
#include "common/text.h"
#include "common/version.h"
#include "config/settings/architecture_checks.h"

namespace verso {
namespace {

/// The release of Marian whose meaning our files have.
constexpr const char* kMarianVersion = "v1.12.43";

/// The version that has written a model, if that is from before Marian's gelu changed its meaning.
std::string versionWithOldGelu(const StoredModel& model) {
  const std::string version = join(valuesOf(model.architecture, "version"), " ");
  std::array<int, 3> numbers{};
  const bool isOld = std::sscanf(version.c_str(), "v%4d.%4d.%4d", &numbers[0], &numbers[1], &numbers[2]) == 3 &&
                     numbers < std::array{1, 12, 3};
  return isOld ? version : "";
}

CellType cellType(const Config& config, std::string_view option) {
  using enum CellType;
  return config.choice<CellType>(option, {{"gru", Gru},
                                          {"gru-nematus", NematusGru},
                                          {"mgru", MultiplicativeGru},
                                          {"lstm", Lstm},
                                          {"mlstm", MultiplicativeLstm},
                                          {"tanh", Tanh},
                                          {"relu", Relu},
                                          {"sru", Sru},
                                          {"ssru", Ssru}});
}

RecurrentSettings recurrentSettings(const Config& config) {
  return {.width = config.integer("dim-rnn"),
          .directions = config.choice<Directions>("enc-type", {{"bidirectional", Directions::Bidirectional},
                                                               {"alternating", Directions::Alternating},
                                                               {"bi-unidirectional", Directions::BiUnidirectional}}),
          .encoderCell = cellType(config, "enc-cell"),
          .decoderCell = cellType(config, "dec-cell"),
          .encoderCells = config.integer("enc-cell-depth"),
          .baseCells = config.integer("dec-cell-base-depth"),
          .highCells = config.integer("dec-cell-high-depth"),
          .skip = config.flag("skip"),
          .normalizes = config.flag("layer-normalization"),
          .projects = config.flag("transformer-rnn-projection")};
}

/// The option that asks for alignments, if one does.
std::optional<std::string_view> wantsAlignments(const Config& config) {
  if (config.command() != kTrain) {
    if (!config.text("alignment").empty()) return "alignment";
    return std::nullopt;
  }
  if (config.text("guided-alignment") != "none") return "guided-alignment";
  const Values& types = config.list("input-types");
  if (std::find(types.begin(), types.end(), "alignment") != types.end()) return "input-types";
  return std::nullopt;
}

int alignmentLayer(const Config& config) {
  const std::optional<std::string_view> asking = wantsAlignments(config);
  const ModelType& type = typeOf(config);
  // In an ensemble, a language model leaves the alignments to another member.
  if (!asking || (type.sources == 0 && config.command() == kDecode)) return 0;
  require<UsageError>(type.sources == 1 || (type.sources == 2 && config.command() != kTrain),
                      "{} needs a model with one source, but type {} has {}", config.mention(*asking), type.name,
                      type.sources);
  if (type.decoder == Family::Recurrent) return 1;
  require<UsageError>(!config.flag("transformer-pool"), "{} needs attention to the source, which {} replaces",
                      config.mention(*asking), config.mention("transformer-pool"));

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

/// Sides that share a table need vocabularies of one size.
void checkSharedTables(const Config& config, const ModelSettings& model) {
  const Values& paths = config.list("vocabs");
  const size_t sharing = paths.empty() ? 0 : model.tieSource ? paths.size() : model.sharedEncoder ? 2 : 1;
  for (size_t side = 1; side < sharing; ++side) {
    require<UsageError>(
        wantedVocabularySize(config, side) == wantedVocabularySize(config, 0),
        "tied embeddings need vocabularies of one size, but {} has {} tokens and {} has {}; use one for both", paths[0],
        wantedVocabularySize(config, 0), paths[side], wantedVocabularySize(config, side));
  }
}

}  // namespace

Architecture::Architecture(const Config& config, std::optional<StoredModel> stored, Use use)
    : stored_(std::move(stored)),
      usesStoredOptions_(stored_ && use == Use::Whole && stored_->hasArchitecture &&
                         !config.flag("ignore-model-config")),
      isPretrained_(stored_ && use == Use::Weights && config.command() == kTrain &&
                    !config.flag("ignore-model-config")),
      usesGrownVocabulary_(
          stored_ && !stored_->grownVocabulary.empty() &&
          (use == Use::Whole || config.command() != kTrain || config.list("pretrained-vocabs").empty())),
      oldVersion_(usesStoredOptions_ || isPretrained_ ? versionWithOldGelu(*stored_) : ""),
      config_(withStoredOptions(isPretrained_ ? withPretrainedOptions(config) : config)) {
  checkArchitecture(config_);
}

Config Architecture::withStoredOptions(const Config& config) const {
  if (!stored_) return config;
  std::vector<YamlEntry> entries;
  if (usesGrownVocabulary_)
    entries.push_back(
        {"dim-vocabs", Values{std::to_string(stored_->grownSize), std::to_string(wantedVocabularySize(config, 1))}});
  for (const YamlEntry& entry : stored_->architecture) {
    const Option* option = config.find(entry.key);
    if (usesStoredOptions_ && option != nullptr && option->is(kStored)) entries.push_back(entry);
  }
  for (YamlEntry& entry : entries) entry.origin = stored_->path;

  const Config stored(config.command(), entries);
  for (const YamlEntry& entry : entries) {
    const std::string& name = entry.key;
    // The sizes that the user asks for are only limits, so they are compared with the vocabularies instead.
    const bool counts = name != "dim-vocabs" && !config.find(name)->is(kNoEffect);
    if (!counts || !config.isSet(name) || config.list(name) == stored.list(name)) continue;
    const std::string conflict = fmt::format("{} is '{}', but {} was made with '{}'", config.mention(name),
                                             join(config.list(name), " "), stored_->path, join(stored.list(name), " "));
    require<UsageError>(config.command() != kTrain, "{}; restore the value, or train into another --model", conflict);
    log::warn("{}, which is used", conflict);
  }
  return stored.over(config);
}

Config Architecture::withPretrainedOptions(const Config& config) const {
  // A model of another type gives only a part of the weights, so a preset knows better what the whole should be.
  const bool hasSameType = !config.isSet("type") || config.list("type") == valuesOf(stored_->architecture, "type");
  const bool hasSameTokens =
      hasSameType && config.list("pretrained-vocabs").empty() && !config.flag("growing-vocabulary");
  const auto isOpen = [&](const Option& option) {
    return !config.isSet(option.name()) || (hasSameType && config.isFromPreset(option.name()));
  };
  std::vector<YamlEntry> entries;
  for (YamlEntry entry : stored_->architecture) {
    const Option* option = config.find(entry.key);
    // input-types describes the columns of that model's training text.
    if (option == nullptr || !option->is(kStored) || entry.key == "input-types") continue;
    entry.origin = "the pretrained model " + stored_->path;
    if (isOpen(*option) && (entry.key != "dim-vocabs" || hasSameTokens)) entries.push_back(std::move(entry));
  }
  return Config(kTrain, entries).over(config);
}

VocabularyRequest Architecture::vocabularies(const Values& paths) const {
  const Config named = config_.with("vocabs", paths, config_.origin("vocabs"));
  VocabularyRequest request{oneForEachSide(named, "vocabs")};
  for (size_t side = 0; side < paths.size(); ++side) request.sizes.push_back(wantedVocabularySize(config_, side));
  if (stored_ && config_.origin("dim-vocabs") == stored_->path) request.sizesFrom = stored_->path;
  if (usesGrownVocabulary_) request.grownVocabulary = stored_->grownVocabulary;
  request.growsWithoutFile =
      config_.command() == kTrain && config_.flag("growing-vocabulary") && (!stored_ || stored_->grows);
  return request;
}

Architecture Architecture::withVocabularies(const Values& paths, const Vocabularies& loaded) const {
  Values sizes;
  for (const auto& vocabulary : loaded) sizes.push_back(std::to_string(vocabulary->size()));
  Architecture sized = *this;
  sized.config_ = config_.with("vocabs", paths, config_.origin("vocabs")).with("dim-vocabs", sizes, "");
  sized.fingerprints_ = fingerprintsOf(loaded);
  // A vocabulary that grows is stored in the model itself.
  if (config_.command() == kTrain && config_.flag("growing-vocabulary")) sized.fingerprints_[0] = 0;
  return sized;
}

void Architecture::requireOwnVocabularies() const {
  const Values& paths = config_.list("vocabs");
  if (usesStoredOptions_) return requireTrainedWith(*stored_, paths, fingerprints_);
  // Weights that follow their tokens are checked against pretrained-vocabs when they are loaded.
  if (isPretrained_ && config_.list("pretrained-vocabs").empty())
    requireTrainedWith(*stored_, paths, fingerprints_,
                       "use the one that it was trained with, or name that in pretrained-vocabs");
}

Architecture Architecture::withOptions(Config config) const {
  Architecture changed = *this;
  changed.config_ = std::move(config);
  checkArchitecture(changed.config_);
  return changed;
}

Architecture Architecture::withoutAlignments() const {
  return withOptions(config_.without("alignment"));
}

Activation Architecture::activation(std::string_view option) const {
  return config_.choice<Activation>(option, {{"", Activation::None},
                                             {"relu", Activation::Relu},
                                             {"swish", Activation::Swish},
                                             {"gelu", oldVersion_.empty() ? Activation::Gelu : Activation::QuickGelu},
                                             {"sigmoid", Activation::Sigmoid}});
}

ModelSettings Architecture::settings() const {
  const Config& config = config_;
  const ModelType& type = typeOf(config);
  const auto forDecoder = [&](const std::string& name) {
    const int own = config.integer("transformer-decoder-" + name);
    return own > 0 ? own : config.integer("transformer-" + name);
  };
  ModelSettings model{
      .sourceVocabulary = type.sources > 0 ? wantedVocabularySize(config, 0) : 0,
      .targetVocabulary = wantedVocabularySize(config, type.sources),
      .width = config.integer("dim-emb"),
      .heads = config.integer("transformer-heads"),
      .encoder = {config.integer("enc-depth"), config.integer("transformer-dim-ffn"),
                  config.integer("transformer-ffn-depth"), type.encoder},
      .decoder = {config.integer("dec-depth"), forDecoder("dim-ffn"), forDecoder("ffn-depth"), type.decoder},
      .activation = activation("transformer-ffn-activation"),
      .preprocess = config.text("transformer-preprocess"),
      .postprocess = config.text("transformer-postprocess"),
      .postprocessEmbeddings = config.text("transformer-postprocess-emb"),
      .postprocessTop = config.text("transformer-postprocess-top"),
      .tieSource = config.flag("tied-embeddings-all") || config.flag("tied-embeddings-src"),
      .tieOutput = config.flag("tied-embeddings-all") || config.flag("tied-embeddings"),
      .outputBias = !config.flag("output-omit-bias"),
      .outputStoredByColumns = stored_ && stored_->outputStoredByColumns,
      .attentionProjection = !config.flag("transformer-no-projection"),
      .positions = !config.flag("transformer-disable-position-embeddings"),
      .sinusoids = config.text("transformer-sinusoids") == "marian" ? Sinusoids::Marian : Sinusoids::HuggingFace,
      .depthScaling = config.flag("transformer-depth-scaling"),
      .alignmentLayer = alignmentLayer(config),
      .sources = type.sources,
      .secondSourceVocabulary = type.sources > 1 ? wantedVocabularySize(config, 1) : 0,
      .sharedEncoder = type.name.starts_with("shared-"),
      .amunNames = type.name == "amun" && !(stored_ && stored_->hasS2sNames),
      .selfLayer = config.choice<DecoderSelfKind>("transformer-decoder-autoreg",
                                                  {{"self-attention", DecoderSelfKind::SelfAttention},
                                                   {"average-attention", DecoderSelfKind::Average},
                                                   {"rnn", DecoderSelfKind::Recurrent}}),
      .pools = config.flag("transformer-pool"),
      .average = {config.integer("transformer-dim-aan"), config.integer("transformer-aan-depth"),
                  activation("transformer-aan-activation"), !config.flag("transformer-aan-nogate")},
      .recurrent = recurrentSettings(config)};
  for (const std::string& number : config.list("transformer-tied-layers"))
    model.tiedLayers.push_back(std::stoi(number));
  checkSharedTables(config, model);
  if (config.command() == kTrain) {
    model.exactNormGradient = config.text("norm-gradient") == "exact";
    model.dropout = {config.number("dropout-src"),
                     config.number("dropout-trg"),
                     config.number("transformer-dropout"),
                     config.number("transformer-dropout-attention"),
                     config.number("transformer-dropout-ffn"),
                     config.number("dropout-rnn")};
  }
  return model;
}

ModelSpec Architecture::spec() const {
  ModelSpec spec{settings(), config_.entries([](const Option& option) { return option.is(kStored); }), fingerprints_};
  // An old version stays with its weights, since it says which gelu they were trained with.
  const std::string version =
      oldVersion_.empty() ? kMarianVersion : oldVersion_.substr(0, oldVersion_.find_first_not_of("v.0123456789"));
  spec.architecture.push_back({"version", Values{fmt::format("{} {}", version, versionText())}});
  return spec;
}

int wantedVocabularySize(const Config& config, size_t side) {
  const Values& sizes = config.list("dim-vocabs");
  const int size = side < sizes.size() ? std::stoi(sizes[side]) : 0;
  require<UsageError>(size == 0 || (size >= 2 && size <= kMaxVocabulary), "{} is {}, but should be 0, or from 2 to {}",
                      config.mention("dim-vocabs"), size, kMaxVocabulary);
  return size;
}

}  // namespace verso
