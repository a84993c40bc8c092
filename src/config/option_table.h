#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

// The one declaration of every option. The parser, the help, the manual and the completions all come from it.
namespace verso {

enum Trait : unsigned {
  // The commands that have the option.
  kTrain = 1U << 0,
  kDecode = 1U << 1,
  kScore = 1U << 2,
  kVocab = 1U << 3,
  kConvert = 1U << 4,
  kAverage = 1U << 5,
  kInspect = 1U << 6,
  kReport = 1U << 7,
  kCompletion = 1U << 8,
  kManual = 1U << 9,
  kEvaluate = 1U << 10,
  kLastCommand = kEvaluate,

  kList = 1U << 16,
  kStored = 1U << 17,      ///< Part of the architecture, which model files hold.
  kOneOff = 1U << 18,      ///< Not saved in <model>.yml, so that a later run does not inherit it.
  kNoEffect = 1U << 19,    ///< Accepted with any value: it tunes Marian's internals, or a model that is not in use.
  kRefused = 1U << 20,     ///< Not implemented, so accepted only at its default.
  kPositional = 1U << 21,  ///< Its flag may be left out.

  // What a path is for. Without any of these, it names a file that is read.
  kWritten = 1U << 22,
  kModelPath = 1U << 23,      ///< A model. If it is read, a folder stands for its best model.
  kModelOrFolder = 1U << 24,  ///< A model that is read, or a folder that the command looks into itself.
  kRunPath = 1U << 25,        ///< The model of a training run, whose files are both read and written.

  kCommand = 1U << 26,  ///< A command to run, or its arguments.
};

enum class Kind : uint8_t {
  Flag,
  Integer,
  Count,     ///< An integer from 0.
  Positive,  ///< An integer from 1.
  Seed,      ///< An integer from 0, of up to 63 bits.
  Number,
  Magnitude,  ///< A number from 0.
  Fraction,   ///< From 0 up to, but not including, 1.
  Text,
  Path,
  PathOrColumn,  ///< A path, unless it is a column number or `none`.
  FlowMap,       ///< Options of the same command as a YAML flow map, such as {fp16: false}.

  Amount,  ///< Of updates, labels or epochs.
  Period,  ///< Of updates or labels.
  Duration,
};

struct Option {            // NOLINT(clang-analyzer-optin.performance.Padding) The order is that of the table's columns.
  std::string_view names;  ///< The long name, then a comma and the short one if there is any.
  Kind kind;
  std::string_view defaults;  ///< A list's are separated by spaces.
  unsigned traits;
  std::string_view help;
  std::string_view choices;  ///< Separated by |; one at the end allows the empty text too.
  std::string_view bare;     ///< The value when the flag stands alone.

  std::string_view name() const { return names.substr(0, names.find(',')); }
  /// Empty if it has none.
  std::string_view shortName() const { return names.substr(std::min(name().size() + 1, names.size())); }
  bool is(unsigned trait) const { return (traits & trait) != 0; }
};

struct Topic {
  std::string_view title;
  std::span<const Option> options;
};

std::vector<Topic> topics();
std::span<const Option> recurrentOptions();

/// The options of any of the given commands, in the table's order.
std::vector<const Option*> optionsOf(unsigned commands);

}  // namespace verso
