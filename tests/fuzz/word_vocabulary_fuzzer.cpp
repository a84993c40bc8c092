#include <stdexcept>

#include "common/error.h"
#include "data/vocabulary.h"
#include "fuzzing.h"

namespace verso::fuzz {

void parse(const std::string& input) {
  for (const char* extension : {".yml", ".txt"}) {
    try {
      const auto vocabulary = loadVocabulary(fileHolding(input, extension));
      Tokens tokens = vocabulary->encode(input);
      tokens.insert(tokens.end(), {vocabulary->endId(), vocabulary->unknownId()});
      for (const TokenId id : tokens) {
        if (id < 0 || id >= vocabulary->size()) throw std::logic_error("an id lies outside its vocabulary");
      }
      vocabulary->decode(tokens);
    } catch (const Error&) {
      // It may still be a vocabulary of the other kind.
    }
  }
}

std::vector<std::string> seeds() {
  return {"</s>: 0\n<unk>: 1\nnull: 2\n\"a:\": 7\n? b\n: 8\n", R"({"eos": 0, "UNK": 1, "\u00fc": 2})",
          "</s>\n<unk>\na\n"};
}

}  // namespace verso::fuzz
