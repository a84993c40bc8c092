#include "package/formats/marian_mt_json.h"

#include <algorithm>
#include <charconv>

#include "common/error.h"
#include "common/log.h"
#include "data/language_tags.h"
#include "data/sentencepiece_vocabulary.h"
#include "data/word_vocabulary.h"
#include "package/formats/marian_mt.h"

namespace verso::marian_mt {
namespace {

std::string activationOf(const JsonObject& config) {
  static const std::map<std::string, std::string> kOurNames{{"relu", "relu"}, {"swish", "swish"},     {"silu", "swish"},
                                                            {"gelu", "gelu"}, {"sigmoid", "sigmoid"}, {"linear", ""}};
  const std::string name = config.text("activation_function", "gelu");
  require(kOurNames.contains(name),
          "{}: activation_function is '{:.80}', which Verso does not implement; it has relu, swish, gelu and sigmoid",
          config.source(), name);
  return kOurNames.at(name);
}

int positive(const JsonObject& config, const char* key, int fallback) {
  const int value = config.integer(key, fallback);
  require(value > 0, "{}: {} is {}, but should be at least 1", config.source(), key, value);
  return value;
}

bool standsForNothing(const std::string& token, int id) {
  return token == kPadToken || token == fillerToken(id);
}

}  // namespace

// The fallbacks are MarianConfig's defaults, since transformers may leave those out of the file.
Description describe(const JsonObject& config) {
  const std::string type = config.text("model_type", "");
  require(type == "marian", "{}: model_type is '{:.80}', but Verso imports only marian", config.source(), type);

  Description model{.scalesEmbeddings = config.flag("scale_embedding", false),
                    .sharesTables = config.flag("share_encoder_decoder_embeddings", true),
                    .tiesOutput = config.flag("tie_word_embeddings", true),
                    .startId = config.integer("decoder_start_token_id", 58100),
                    .endId = config.integer("eos_token_id", 0)};
  model.architecture = {{"type", Values{"transformer"}}, {"transformer-ffn-activation", Values{activationOf(config)}}};
  std::map<std::string, int> numbers;
  for (const auto& [option, key, fallback] : {std::tuple{"dim-emb", "d_model", 1024},
                                              {"enc-depth", "encoder_layers", 12},
                                              {"dec-depth", "decoder_layers", 12},
                                              {"transformer-heads", "encoder_attention_heads", 16},
                                              {"transformer-dim-ffn", "encoder_ffn_dim", 4096},
                                              {"transformer-decoder-dim-ffn", "decoder_ffn_dim", 4096}}) {
    const int number = numbers[key] = positive(config, key, fallback);
    if (std::string_view(key) == "decoder_ffn_dim" && number == numbers["encoder_ffn_dim"]) continue;
    model.architecture.push_back({option, Values{std::to_string(number)}, fmt::format("{}, {}", config.source(), key)});
  }
  const int heads = numbers["encoder_attention_heads"];
  const int decoderHeads = config.integer("decoder_attention_heads", 16);
  require(decoderHeads == heads,
          "{}: decoder_attention_heads is {} and encoder_attention_heads is {}, but Verso has one number for both",
          config.source(), decoderHeads, heads);

  const int sourceSize = positive(config, "vocab_size", 58101);
  const int targetSize = model.sharesTables ? sourceSize : positive(config, "decoder_vocab_size", sourceSize);
  model.architecture.push_back(
      {"dim-vocabs", Values{std::to_string(sourceSize), std::to_string(targetSize)}, config.source() + ", vocab_size"});
  require(model.startId >= 0 && model.startId < targetSize, "{}: decoder_start_token_id is {}, but should be below {}",
          config.source(), model.startId, targetSize);
  return model;
}

std::vector<std::string> readTokens(const JsonObject& vocabulary, int size) {
  std::vector<std::string> tokens(size);
  for (const std::string& token : vocabulary.root().getMemberNames()) {
    const int id = vocabulary.integer(token, -1);
    require(id >= 0 && id < size, "{}: '{:.80}' has the id {}, but the model has {} tokens; are they of one model?",
            vocabulary.source(), token, id, size);
    require(tokens[id].empty(), "{}: '{:.80}' and '{:.80}' both have the id {}", vocabulary.source(), tokens[id], token,
            id);
    if (!standsForNothing(token, id)) tokens[id] = token;
  }
  require(std::count(tokens.begin(), tokens.end(), kEndToken) == 1 &&
              std::count(tokens.begin(), tokens.end(), kUnknownToken) == 1,
          "{} must have the tokens {} and {}", vocabulary.source(), kEndToken, kUnknownToken);
  return tokens;
}

void readAddedTokens(const JsonObject& file, std::vector<std::string>& tokens) {
  const auto add = [&](int id, const std::string& token) {
    if (id < 0 || id >= std::ssize(tokens) || !tokens[id].empty() || standsForNothing(token, id)) return;
    tokens[id] = token;
    if (!isLanguageTag(token))
      log::warn("{}: the added token '{:.80}' is split like other text in Verso's input", file.source(), token);
  };
  if (!file.source().ends_with(kTokenizerFile)) {
    for (const std::string& token : file.root().getMemberNames()) add(file.integer(token, -1), token);
    return;
  }
  const Json::Value& added = file.root()["added_tokens_decoder"];
  if (!added.isObject()) return;
  for (const std::string& digits : added.getMemberNames()) {
    int id = -1;
    std::from_chars(digits.data(), digits.data() + digits.size(), id);
    if (added[digits].isObject() && added[digits]["content"].isString()) add(id, added[digits]["content"].asString());
  }
}

}  // namespace verso::marian_mt
