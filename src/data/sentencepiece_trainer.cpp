#include "data/sentencepiece_trainer.h"

#include <malloc.h>
#include <sentencepiece_trainer.h>
#include <sys/mman.h>

#include <algorithm>
#include <mutex>
#include <numeric>
#include <unordered_map>
#include <utility>

#include "common/descriptor.h"
#include "common/error.h"
#include "common/text.h"
#include "common/utf8.h"
#include "data/language_tags.h"
#include "data/piece_model.h"
#include "data/piece_training_status.h"
#include "data/unicode.h"

namespace verso {
namespace {

using Arguments = std::unordered_map<std::string, std::string>;

constexpr int kDefaultPieces = 32000;
constexpr size_t kMaxTrainingLineBytes = 2048;
/// The trainer's time grows with its text, but its pieces stop getting better at about this much for each.
constexpr int64_t kSampleBytesPerPiece = 400;
constexpr int64_t kLeastSampleBytes = 2 << 20;
/// A unigram model starts from this many candidates for each piece, and keeps this share of them in each round. The
/// library's million candidates and three quarters take twice as long, and split text into no fewer pieces.
constexpr int64_t kCandidatesPerPiece = 8;
constexpr int64_t kLeastCandidates = 32000;
constexpr const char* kShareKeptInRound = "0.6";
/// The number of threads changes the rounding, so a sample that is quick anyway gets one on every machine.
constexpr size_t kLinesWorthThreads = 5000;
constexpr int kMaxThreads = 16;
constexpr int kBytePieces = 256;
/// For </s> and <unk>, and for <s> and <pad> if they are asked for.
constexpr int kControlPieces = 4;
/// Below this share of the lines, extra spaces are slips that a model should not learn.
constexpr double kShareWithMeaningfulSpaces = 0.01;
/// Of the characters, in a vocabulary that is too small for all of them and for bytes. It is the library's default.
constexpr double kShareThatMayBeUnknown = 0.0005;
/// The trainer skips a line that has this character, with which it marks unknown ones.
constexpr char32_t kReservedCharacter = U'\u2585';
constexpr char32_t kLastCharacter = 0x10FFFF;

/// Frees each line once the trainer has its copy.
class SampleIterator final : public sentencepiece::SentenceIterator {
 public:
  explicit SampleIterator(std::vector<std::string>& lines) : lines_(lines) {}

  bool done() const override { return next_ == lines_.size(); }
  void Next() override { std::string().swap(lines_[next_++]); }
  const std::string& value() const override { return lines_[next_]; }
  sentencepiece::util::Status status() const override { return {}; }

 private:
  std::vector<std::string>& lines_;
  size_t next_ = 0;
};

Arguments parseArguments(std::string_view options) {
  Arguments arguments;
  for (std::string_view option : splitAt(options, " ")) {
    if (option.starts_with("--")) option.remove_prefix(2);
    const size_t equals = option.find('=');
    arguments[std::string(option.substr(0, equals))] =
        equals == std::string_view::npos ? "" : option.substr(equals + 1);
  }
  return arguments;
}

/// As the library reads a flag.
bool isTrue(const std::string& value) {
  const std::string word = lowerCase(value);
  return word.empty() || word == "1" || word[0] == 't' || word[0] == 'y';
}

template <class Visit>
void visitCharacters(std::string_view text, const Visit& visit) {
  for (size_t bytes = 0; !text.empty(); text.remove_prefix(bytes)) {
    const utf8::Character character = utf8::first(text);
    bytes = character.bytes;
    visit(character.code, text.substr(0, bytes));
  }
}

bool hasMeaningfulSpaces(const std::vector<std::string>& lines) {
  const auto hasExtraSpace = [](std::string_view line) {
    line = line.substr(0, line.find_last_not_of(' ') + 1);
    return line.starts_with(' ') || line.find("  ") != std::string_view::npos;
  };
  return static_cast<double>(std::ranges::count_if(lines, hasExtraSpace)) >=
         kShareWithMeaningfulSpaces * static_cast<double>(lines.size());
}

/// How many characters may have a piece of their own. Where bytes can spell the others, a quarter of the room stays
/// free for longer pieces.
int64_t roomForCharacters(int pieces, const Arguments& arguments) {
  int64_t room = pieces - kControlPieces;
  for (const char* symbols : {"user_defined_symbols", "control_symbols"})
    room -= arguments.contains(symbols) ? std::ssize(splitAt(arguments.at(symbols), ",")) : 0;
  return isTrue(arguments.at("byte_fallback")) ? (room - kBytePieces) * 3 / 4 : room;
}

/// Leaves the `room` most frequent characters, and puts a tab in the place of any other. No piece spans a tab.
/// If that would lose too much, the lines stay as they are, and the trainer says that the size is too small.
void hideRareCharacters(std::vector<std::string>& lines, int64_t room, bool hasBytes) {
  std::vector<int64_t> counts(kLastCharacter + 1);
  for (const std::string& line : lines) visitCharacters(line, [&](char32_t code, std::string_view) { ++counts[code]; });
  counts[' '] += std::ssize(lines);  // The trainer puts one in front of each line.
  std::vector<char32_t> ranked;
  for (char32_t code = 0; code <= kLastCharacter; ++code) {
    if (counts[code] > 0 && code != kReservedCharacter) ranked.push_back(code);
  }
  if (room <= 0 || (std::ssize(ranked) <= room && counts[kReservedCharacter] == 0)) return;

  std::ranges::stable_sort(ranked, [&](char32_t a, char32_t b) { return counts[a] > counts[b]; });
  const auto total = static_cast<double>(std::accumulate(counts.begin(), counts.end(), int64_t{0}));
  double hidden = 0;
  for (size_t rank = room; rank < ranked.size(); ++rank)
    hidden += static_cast<double>(std::exchange(counts[ranked[rank]], 0));
  if (!hasBytes && hidden > kShareThatMayBeUnknown * total) return;
  counts[kReservedCharacter] = 0;
  for (std::string& line : lines) {
    std::string kept;
    visitCharacters(line, [&](char32_t code, std::string_view bytes) { kept += counts[code] > 0 ? bytes : "\t"; });
    line = std::move(kept);
  }
}

/// Adds a piece that is never split or merged, unless the options have it already.
void addSymbol(Arguments& arguments, std::string_view prefix, const std::string& symbol) {
  std::string& symbols = arguments["user_defined_symbols"];
  if (symbols.find(symbol) == std::string::npos)
    symbols.append(symbols.empty() ? "" : ",").append(prefix).append(symbol);
}

/// The library's rules for turning Korean syllables into their letters, or back. It reads rules only from a file.
class HangulRules {
 public:
  static constexpr char32_t kFirst = 0xAC00;
  static constexpr char32_t kLast = 0xD7A3;

  explicit HangulRules(bool splits) : file_(memfd_create("rules", MFD_CLOEXEC)) {
    std::string rules;
    for (char32_t code = kFirst; code <= kLast; ++code) {
      std::string syllable;
      utf8::append(syllable, code);
      const std::string letters = unicode::decomposed(syllable);
      rules += fmt::format("{}\t{}\n", codesOf(splits ? syllable : letters), codesOf(splits ? letters : syllable));
    }
    require(file_.writeAll(rules), "cannot hold the rules for Korean in memory");
  }

  std::string path() const { return fmt::format("/proc/self/fd/{}", file_.number()); }

 private:
  static std::string codesOf(std::string_view text) {
    std::vector<std::string> codes;
    visitCharacters(text,
                    [&](char32_t code, std::string_view) { codes.push_back(fmt::format("{:X}", uint32_t{code})); });
    return join(codes, " ");
  }

  Descriptor file_;
};

bool hasHangul(const std::string& line) {
  bool found = false;
  visitCharacters(line, [&](char32_t code, std::string_view) {
    found = found || (code >= HangulRules::kFirst && code <= HangulRules::kLast);
  });
  return found;
}

std::string runTrainer(const Arguments& arguments, std::vector<std::string> lines, const std::string& path) {
  SampleIterator sentences(lines);
  std::string model;
  const auto status = sentencepiece::SentencePieceTrainer::Train(arguments, &sentences, &model);
  malloc_trim(0);  // Otherwise the run would keep the trainer's memory.
  // The library's message starts with its own source line and the condition that failed, in brackets.
  std::string_view problem = status.message();
  if (const size_t end = problem.rfind("] "); end != std::string_view::npos && end + 2 < problem.size()) {
    problem.remove_prefix(end + 2);
  }
  require(status.ok(), "cannot build {}; check dim-vocabs and sentencepiece-options: {}", path, problem);
  return PieceModel::withoutTrainingText(model);
}

}  // namespace

SentencePieceTrainer::SentencePieceTrainer(VocabularyRecipe recipe)
    : recipe_(std::move(recipe)),
      pieces_(recipe_.size > 0 ? recipe_.size : kDefaultPieces),
      sample_(recipe_.sentencePieceLines,
              recipe_.boundsSample ? std::max(kLeastSampleBytes, kSampleBytesPerPiece * pieces_) : 0, recipe_.seed) {}

void SentencePieceTrainer::add(std::string_view line) {
  constexpr int kPiecesPerTag = 8;
  const std::string_view firstWord = line.substr(0, line.find(' '));
  if (isLanguageTag(firstWord) && firstWord.find_first_of(",\"") == std::string_view::npos &&
      std::ssize(languageTags_) < pieces_ / kPiecesPerTag)
    languageTags_.emplace(firstWord);

  // The library skips long lines, so it gets them in parts.
  while (line.size() >= kMaxTrainingLineBytes) {
    size_t end = line.rfind(' ', kMaxTrainingLineBytes - 1);
    if (end == 0 || end == std::string_view::npos) {
      for (end = kMaxTrainingLineBytes - 1; utf8::first(line.substr(end)).bytes == 0;) --end;
    }
    sample_.add(line.substr(0, end));
    line.remove_prefix(line[end] == ' ' ? end + 1 : end);
  }
  if (!line.empty()) sample_.add(line);
}

std::string SentencePieceTrainer::train(const std::string& path) {
  // SentencePiece has one log level and one log for the whole process, so its trainers take turns.
  static std::mutex library;
  const std::lock_guard turn(library);
  const PieceTrainingStatus shown(pieces_);
  std::vector<std::string> lines = sample_.take();

  Arguments arguments = parseArguments(recipe_.sentencePieceOptions);
  const bool setsCoverage =
      arguments.contains("character_coverage") && arguments["character_coverage"].starts_with('0');
  const bool setsRules = arguments.contains("normalization_rule_name") || arguments.contains("normalization_rule_tsv");
  const bool keepsSpaces = hasMeaningfulSpaces(lines);
  const int threads = lines.size() < kLinesWorthThreads ? 1 : std::min(recipe_.threads, kMaxThreads);
  arguments.insert(
      {{"minloglevel", shown.logLevel()},
       {"num_threads", std::to_string(threads)},
       {"bos_id", "-1"},
       {"eos_id", "0"},
       {"unk_id", "1"},
       {"model_type", recipe_.ofCharacters ? "char" : "unigram"},
       {"vocab_size", std::to_string(pieces_)},
       {"hard_vocab_limit", "false"},  // A small corpus gets as many pieces as it has.
       {"seed_sentencepiece_size", std::to_string(std::max(kLeastCandidates, kCandidatesPerPiece * pieces_))},
       {"shrinking_factor", kShareKeptInRound},
       {"max_sentence_length", std::to_string(kMaxTrainingLineBytes)},
       {"normalization_rule_name", "identity"},
       {"character_coverage", "1"},
       {"byte_fallback", pieces_ >= 2 * kBytePieces ? "true" : "false"},
       {"remove_extra_whitespaces", keepsSpaces ? "false" : "true"},
       {"allow_whitespace_only_pieces", keepsSpaces ? "true" : "false"}});
  // The trainer makes no piece for a tab, and a search never chooses the byte of a control character.
  const auto hasTab = [](const std::string& line) { return line.find('\t') != std::string::npos; };
  if (arguments["normalization_rule_name"] == "identity" && std::ranges::any_of(lines, hasTab))
    addSymbol(arguments, "", "\t");
  // With the space before it, a tag is one token here, in Marian and in transformers.
  for (const std::string& tag : languageTags_) addSymbol(arguments, kSpaceMark, tag);

  if (recipe_.ofCharacters && !setsRules && std::ranges::any_of(lines, hasHangul)) {
    const HangulRules splitting(true);
    const HangulRules joining(false);
    arguments.insert({{"normalization_rule_tsv", splitting.path()}, {"denormalization_rule_tsv", joining.path()}});
    return runTrainer(arguments, std::move(lines), path);
  }
  if (!setsCoverage)
    hideRareCharacters(lines, roomForCharacters(pieces_, arguments), isTrue(arguments["byte_fallback"]));
  return runTrainer(arguments, std::move(lines), path);
}

}  // namespace verso
