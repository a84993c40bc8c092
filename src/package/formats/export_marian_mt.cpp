#include <algorithm>
#include <deque>
#include <filesystem>

#include "common/error.h"
#include "common/json.h"
#include "common/log.h"
#include "data/language_tags.h"
#include "data/piece_model.h"
#include "data/sentencepiece_vocabulary.h"
#include "data/word_vocabulary.h"
#include "models/embedding.h"
#include "package/formats/conversions.h"
#include "package/formats/export_checks.h"
#include "package/formats/marian_mt.h"
#include "package/packing.h"

namespace verso {
namespace {

using namespace marian_mt;
namespace fs = std::filesystem;

/// Positions, which is more than the 1,000 tokens of max-length in decoding.
constexpr int kMaxPositions = 1024;

void requireTokenizable(const Values& paths, const Vocabularies& vocabularies) {
  for (const std::string& path : paths)
    require(isSentencePiece(path), "{} is a vocabulary of words, but MarianTokenizer needs SentencePiece", path);
  require(vocabularies[0]->endId() == vocabularies[1]->endId() &&
              vocabularies[0]->unknownId() == vocabularies[1]->unknownId(),
          "{} and {} give {} or {} different ids, which MarianTokenizer cannot express", paths[0], paths[1], kEndToken,
          kUnknownToken);

  const Vocabulary& source = *vocabularies[0];
  for (TokenId id = 0; id < source.size(); ++id) {
    require(!isLanguageTag(source.token(id)) || source.encode(source.token(id)) == Tokens{id},
            "{} puts a space before {:.80}, and MarianTokenizer does not; export for ctranslate2 instead", paths[0],
            source.token(id));
  }
}

/// A vocabulary that Verso has built holds a language tag in one piece with the space before it. MarianTokenizer looks
/// the tag up without that space.
std::vector<std::string> tokensWithBareTags(const Vocabulary& vocabulary) {
  std::vector<std::string> tokens = tokensOf(vocabulary);
  for (std::string& token : tokens) {
    if (token.starts_with(kSpaceMark) && isLanguageTag(std::string_view(token).substr(kSpaceMark.size())))
      token.erase(0, kSpaceMark.size());
  }
  return tokens;
}

const char* activationName(Activation activation) {
  static const std::map<Activation, const char*> kNames{
      {Activation::None, "linear"},          {Activation::Relu, "relu"},
      {Activation::Swish, "swish"},          {Activation::Gelu, "gelu"},
      {Activation::QuickGelu, "quick_gelu"}, {Activation::Sigmoid, "sigmoid"}};
  return kNames.at(activation);
}

/// The files of a MarianMT folder, from a model that it can express.
///
/// MarianMT pads both sides with one id, and starts a translation from that id's row, where Verso starts from zeros.
/// So both vocabularies get one size, with a row of zeros for the padding.
class Export {
 public:
  Export(const TensorFile& file, ModelSettings model, const Vocabularies& vocabularies)
      : file_(file),
        model_(std::move(model)),
        ours_(tokenTensors(model_)),
        tokens_{tokensWithBareTags(*vocabularies[0]), tokensWithBareTags(*vocabularies[1])},
        endId_(vocabularies[1]->endId()),
        padId_(choosePadId()),
        size_(std::max({model_.sourceVocabulary, model_.targetVocabulary, padId_ + 1})) {
    const auto hasPadToken = [](const auto& tokens) { return std::count(tokens.begin(), tokens.end(), kPadToken) > 0; };
    padToken_ = std::any_of(tokens_.begin(), tokens_.end(), hasPadToken) ? fillerToken(padId_) : kPadToken;
    for (std::vector<std::string>& tokens : tokens_) tokens.resize(size_);
  }

  bool hasSeparateVocabularies() const { return tokens_[0] != tokens_[1]; }

  Json::Value config() const {
    Json::Value json = specialIds();
    json["model_type"] = "marian";
    json["architectures"].append("MarianMTModel");
    json["vocab_size"] = json["decoder_vocab_size"] = size_;
    json["d_model"] = model_.width;
    for (const auto& [name, stack] : {std::pair{"encoder", model_.encoder}, {"decoder", model_.decoder}}) {
      json[fmt::format("{}_layers", name)] = stack.layers;
      json[fmt::format("{}_ffn_dim", name)] = stack.feedForwardWidth;
      json[fmt::format("{}_attention_heads", name)] = model_.heads;
    }
    json["activation_function"] = activationName(model_.activation);
    json["max_position_embeddings"] = kMaxPositions;
    json["scale_embedding"] = true;
    json["share_encoder_decoder_embeddings"] = sharesTables();
    json["tie_word_embeddings"] = model_.tieOutput;
    return json;
  }

  Json::Value generationConfig(int beam, float lengthExponent, Tokens banned) const {
    Json::Value json = specialIds();
    json["max_length"] = kMaxPositions;
    json["num_beams"] = beam;
    if (beam > 1) json["length_penalty"] = lengthExponent;
    if (std::count(banned.begin(), banned.end(), padId_) == 0) banned.push_back(padId_);
    for (const TokenId id : banned) json["bad_words_ids"].append(Json::arrayValue).append(id);
    return json;
  }

  Json::Value tokenizerConfig() const {
    Json::Value json;
    json["tokenizer_class"] = "MarianTokenizer";
    json["separate_vocabs"] = hasSeparateVocabularies();
    json["pad_token"] = padToken_;
    json["model_max_length"] = kMaxPositions;
    json["clean_up_tokenization_spaces"] = false;
    json["split_special_tokens"] = true;  // Text that spells </s> must not end a sentence.
    return json;
  }

  Json::Value vocabulary(size_t side) const {
    Json::Value json;
    for (int id = 0; id < size_; ++id)
      json[id == padId_ ? padToken_ : tokens_[side][id].empty() ? fillerToken(id) : tokens_[side][id]] = id;
    return json;
  }

  /// This must outlive the result.
  TensorFileWriter weights() const {
    TensorFileWriter writer;
    for (const LayerTensor& tensor : layerTensors(model_))
      writer.addFloats(tensor.theirs, tensor.theirShape(), [this, tensor] { return readValues(file_, tensor.ours); });

    const auto addTable = [&](const char* name, const NamedTensor& ours) {
      writer.addFloats(name, {size_, model_.width}, [this, ours] {
        std::vector<float> rows = readValues(file_, ours);
        rows.resize(int64_t{size_} * model_.width);
        return rows;
      });
    };
    if (!sharesTables()) addTable(kTables[0], ours_.tables[0]);
    addTable(sharesTables() ? kSharedTable : kTables[1], ours_.tables[1]);
    if (!model_.tieOutput) addTable(kOutputTable, ours_.output);
    writer.addFloats(kOutputBias, {1, size_}, [this] {
      std::vector<float> bias =
          model_.outputBias ? readValues(file_, ours_.bias) : std::vector<float>(model_.targetVocabulary);
      bias.resize(size_, kAddedRowBias);
      return bias;
    });
    // transformers would otherwise compute positions of its own.
    std::vector<float> positions;
    extendSinusoids(positions, model_.sinusoids, model_.width, kMaxPositions);
    for (const char* name : kPositionTables)
      writer.addFloats(name, {kMaxPositions, model_.width}, [positions] { return positions; });
    return writer;
  }

 private:
  /// transformers ties nothing unless it ties the output layer.
  bool sharesTables() const { return model_.tieSource && model_.tieOutput; }

  /// An imported model has such an id for as long as it has not been trained.
  int choosePadId() const {
    const std::vector<float> table = readValues(file_, ours_.tables[1]);
    for (int id = 0; id < model_.targetVocabulary; ++id) {
      const auto row = table.begin() + int64_t{id} * model_.width;
      const bool isFree = tokens_[1][id].empty() && (id >= model_.sourceVocabulary || tokens_[0][id].empty());
      if (isFree && std::count(row, row + model_.width, 0.0F) == model_.width) return id;
    }
    return std::max(model_.sourceVocabulary, model_.targetVocabulary);
  }

  Json::Value specialIds() const {
    Json::Value json;
    json["pad_token_id"] = json["decoder_start_token_id"] = padId_;
    json["eos_token_id"] = json["forced_eos_token_id"] = endId_;
    return json;
  }

  const TensorFile& file_;
  ModelSettings model_;
  TokenTensors ours_;
  TokenLists tokens_;
  int endId_;
  int padId_;
  int size_;
  std::string padToken_;
};

}  // namespace

std::string piecesToExport(const std::string& path) {
  return PieceModel::withoutTrainingText(renumberedSentencePiece(path, {}));
}

void requireMarianMtArchitecture(const ModelSpec& spec, const std::string& model) {
  const ExportCheck check{spec, model, "MarianMT"};
  check.requirePlainTransformer();
  for (const auto& [option, only] : {std::pair{"transformer-preprocess", ""},
                                     {"transformer-postprocess", "dan"},
                                     {"transformer-postprocess-emb", "d"},
                                     {"transformer-postprocess-top", ""}}) {
    check.requireLetters(option, only);
  }
}

void exportMarianMt(const ModelToExport& model, const std::string& folder) {
  const Values& paths = model.vocabularyPaths;
  requireTokenizable(paths, model.vocabularies);
  const Export exported(model.file, model.spec.settings, model.vocabularies);

  requireNewFolder(folder);
  const NewFolders created(fs::path(folder) / kConfigFile);
  std::deque<StagedFile> files;
  const auto stage = [&](const char* name) -> StagedFile& { return files.emplace_back(fs::path(folder) / name); };
  const auto addJson = [&](const char* name, const Json::Value& json) {
    stage(name).write(jsonText(json, "  ") + "\n");
  };
  exported.weights().write(stage(kWeightsFile));
  for (size_t side = 0; side < paths.size(); ++side) {
    stage(kPieceFiles[side]).write(piecesToExport(paths[side]));
    if (side == 0 || exported.hasSeparateVocabularies()) addJson(kVocabularyFiles[side], exported.vocabulary(side));
  }
  addJson(kTokenizerFile, exported.tokenizerConfig());
  addJson(kGenerationFile,
          exported.generationConfig(model.beamSize.value_or(kDefaultBeam),
                                    model.lengthExponent.value_or(kDefaultLengthExponent), model.banned));
  addJson(kConfigFile, exported.config());
  for (const StagedFile& file : files) file.commit();
  log::info("Wrote {} for MarianMTModel.from_pretrained", folder);
}

}  // namespace verso
