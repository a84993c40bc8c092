#pragma once

#include <functional>
#include <map>

#include "cli/options/option_values.h"
#include "training/schedule.h"

namespace verso::cli {

/// The checked values of every option of one command. Only this layer looks options up by name; it hands the layers
/// below typed structs.
class Config {
 public:
  /// At the defaults.
  explicit Config(Trait command);

  Trait command() const { return command_; }

  /// Null if the command has no such option.
  const Option* find(std::string_view name) const;
  /// `origin` names the file and line, and is empty for the command line.
  void set(const std::string& name, Values values, const std::string& origin);
  /// Back to the default.
  void reset(std::string_view name);
  /// Takes over the options that were set in `other`.
  void overlay(const Config& other);

  bool isSet(std::string_view name) const { return entry(name).origin.has_value(); }
  /// As it was given to `set`.
  std::string origin(std::string_view name) const { return entry(name).origin.value_or(""); }
  /// The option and where it was set, for a message.
  std::string mention(std::string_view name) const;

  const Values& list(std::string_view name) const { return entry(name).values; }
  const std::string& text(std::string_view name) const { return list(name).at(0); }
  bool flag(std::string_view name) const { return text(name) == "true"; }
  int integer(std::string_view name) const { return std::stoi(text(name)); }
  float number(std::string_view name) const { return static_cast<float>(parseNumber(text(name)).value()); }
  Amount amount(std::string_view name) const { return Amount::parse(text(name)).value(); }

  /// The value that stands beside the option's text in `meanings`.
  template <class T>
  T choice(std::string_view name, const std::map<std::string, T>& meanings) const {
    return meanings.at(text(name));
  }

  /// The chosen options, sorted by name.
  std::string toYaml(const std::function<bool(const Option&)>& chosen) const;

 private:
  struct Entry {
    const Option* option;
    Values values;
    std::optional<std::string> origin;  ///< Nothing at the default.
  };

  const Entry& entry(std::string_view name) const;

  Trait command_;
  std::map<std::string_view, Entry> entries_;
};

}  // namespace verso::cli
