#pragma once

#include <fmt/core.h>

#include "common/listing.h"
#include "config/config.h"

namespace verso {

/// The options that `task: auto` chooses, with its reasons. An option that the user has set stays as it is, and later
/// choices build on it.
class Plan {
 public:
  explicit Plan(Config config) : config_(std::move(config)) {}

  /// All options, with the choices so far.
  const Config& config() const { return config_; }
  /// The choices alone.
  const Config& choices() const { return choices_; }
  const std::string& text() const { return listing_.text(); }

  /// For when other work has added to `config()`.
  void goOnWith(Config config) { config_ = std::move(config); }

  bool isOpen(std::string_view name) const { return !config_.isSet(name) || config_.isFromPreset(name); }

  void choose(std::string_view name, Values values);
  template <class Value>
  void choose(std::string_view name, const Value& value) {
    choose(name, Values{fmt::format("{}", value)});
  }

  /// Adds a line about the options that were chosen since the last such line.
  void explain(std::string_view topic, const std::string& choice, const std::string& reason);

 private:
  Config config_;
  Config choices_{kTrain};
  Listing listing_;
  Values overridden_;  ///< Since the last line.
};

/// The options until a plan is made: they go with any width, and let the plan see long lines.
Config beforePlan(const Config& config);

/// To two significant digits, so that the options are easy to read.
double roughly(double number);

}  // namespace verso
