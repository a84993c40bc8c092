#pragma once

#include <functional>
#include <map>

#include "config/option_values.h"
#include "training/schedule.h"
#include "verso/options.h"

namespace verso {

/// The checked values of every option of one command. A config never changes: each source of options is a config of its
/// own, and `over` stacks them. The layers below get typed settings, and look no option up by its name.
class Config {
 public:
  /// Every option that the entries do not set is at its default. A later entry wins over an earlier one.
  explicit Config(Trait command, const std::vector<YamlEntry>& entries = {});
  /// From flags, which have no origin.
  static Config ofFlags(Trait command, const Options& flags);

  /// The options that are set here, and beneath them those that are set in `lower`.
  [[nodiscard]] Config over(const Config& lower) const;
  /// With one option set. `origin` names the file and line, and is empty for a flag.
  [[nodiscard]] Config with(std::string_view name, Values values, const std::string& origin) const;
  /// With the options that `keeps` rejects back at their defaults.
  [[nodiscard]] Config only(const std::function<bool(const Option&)>& keeps) const;
  [[nodiscard]] Config without(std::string_view name) const;
  /// With all that is set here marked as the choice of a preset, rather than the user's.
  [[nodiscard]] Config asPreset() const;
  /// `onRead` hears of each option whose value is asked for by name, here or in any config that is made from this one.
  [[nodiscard]] Config watched(std::function<void(const Option&)> onRead) const;

  Trait command() const { return command_; }
  /// Null if the command has no such option.
  const Option* find(std::string_view name) const;

  bool isSet(std::string_view name) const { return entry(name).origin.has_value(); }
  bool isFromPreset(std::string_view name) const { return entry(name).isFromPreset; }
  std::string origin(std::string_view name) const { return entry(name).origin.value_or(""); }
  /// The option and where it was set, for a message.
  std::string mention(std::string_view name) const;

  /// For code that walks the option table. That is not a use of the option, so a watcher does not hear of it.
  const Values& valuesOf(const Option& option) const { return entry(option.name()).values; }

  const Values& list(std::string_view name) const;
  const std::string& text(std::string_view name) const { return list(name).at(0); }
  bool flag(std::string_view name) const { return text(name) == "true"; }
  int integer(std::string_view name) const { return std::stoi(text(name)); }
  float number(std::string_view name) const { return static_cast<float>(parseNumber(text(name)).value()); }
  Amount amount(std::string_view name) const { return Amount::parse(text(name)).value(); }
  double seconds(std::string_view name) const { return std::stod(text(name)); }

  /// The value that stands beside the option's text in `meanings`.
  template <class T>
  T choice(std::string_view name, const std::map<std::string, T>& meanings) const {
    return meanings.at(text(name));
  }

  /// The chosen options, sorted by name.
  std::vector<YamlEntry> entries(const std::function<bool(const Option&)>& chosen) const;
  /// The options that are set.
  Options options() const;

 private:
  struct Entry {
    const Option* option;
    Values values;
    std::optional<std::string> origin;  ///< Nothing at the default.
    bool isFromPreset = false;
  };
  using Entries = std::map<std::string_view, Entry>;

  static const Entries& defaultsOf(Trait command);
  const Entry& entry(std::string_view name) const;
  void set(const std::string& name, Values values, const std::string& origin);

  Trait command_;
  const Entries* defaults_;
  Entries given_;
  std::function<void(const Option&)> onRead_;
};

}  // namespace verso
