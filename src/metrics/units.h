#pragma once

#include <cstdint>
#include <string>
#include <unordered_map>
#include <vector>

// What BLEU and chrF count in a text, as sacreBLEU does.
namespace verso {

/// What BLEU counts as a word.
enum class BleuTokenizer : uint8_t {
  Mteval13a,      ///< sacreBLEU's `13a`: punctuation is split off.
  Chinese,        ///< `zh`: so is each Chinese character.
  Characters,     ///< `char`
  None,           ///< `none`: the text is split at white space only.
  International,  ///< `intl`: the punctuation and symbols of every script are split off.
};

/// Chinese for references that are mostly Chinese; characters for other scripts without spaces, such as Japanese and
/// Thai, and for single words; international for scripts with punctuation of their own, such as Hindi and Arabic.
BleuTokenizer tokenizerFor(const std::vector<std::string>& references);

/// The value of sacreBLEU's --tokenize.
const char* nameOf(BleuTokenizer tokenizer);

/// Words or characters. Joined by spaces, so that every n-gram is one piece of the text.
class Units {
 public:
  void add(std::string_view unit) {
    text_.append(unit).push_back(' ');
    starts_.push_back(text_.size());
  }

  std::unordered_map<std::string_view, int> ngrams(size_t order) const {
    std::unordered_map<std::string_view, int> counts;
    for (size_t i = 0; i + order < starts_.size(); ++i) {
      ++counts[std::string_view(text_).substr(starts_[i], starts_[i + order] - starts_[i])];
    }
    return counts;
  }

  double count(size_t order) const { return starts_.size() > order ? static_cast<double>(starts_.size() - order) : 0; }

 private:
  std::string text_;
  std::vector<size_t> starts_{0};
};

Units tokensOf(std::string_view line, BleuTokenizer tokenizer);

/// A line without the white space of any script at its ends.
std::string_view stripped(std::string_view line);

}  // namespace verso
