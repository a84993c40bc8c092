#include "cli/options/config.h"

#include "cli/options/yaml.h"
#include "common/error.h"

namespace verso::cli {
namespace {

/// Refuses a flow map that does not hold options of the command, and returns it in one spelling.
std::string checkedOptions(Trait command, const std::string& flowMap, const std::string& where) {
  Config checked(command);
  std::vector<YamlEntry> entries = parseYamlMap(flowMap, where);
  for (YamlEntry& entry : entries) {
    const Option* option = checked.find(entry.key);
    require<UsageError>(option == nullptr || (option->kind != Kind::Options && entry.values && !entry.holdsMaps),
                        "{} needs plain values, and no options within options", mention(entry.key, where));
    checked.set(entry.key, entry.values.value_or(Values{}), where);
    entry.values = checked.list(entry.key);
    entry.isList = option->is(kList);
  }
  return flowMapOf(entries);
}

}  // namespace

Config::Config(Trait command) : command_(command) {
  for (const Option* option : optionsOf(command))
    entries_[option->name()] = {option, valuesFrom(*option, option->defaults)};
}

const Option* Config::find(std::string_view name) const {
  const auto found = entries_.find(name);
  return found != entries_.end() ? found->second.option : nullptr;
}

const Config::Entry& Config::entry(std::string_view name) const {
  const auto found = entries_.find(name);
  require(found != entries_.end(), "internal: this command has no option {}", name);
  return found->second;
}

void Config::set(const std::string& name, Values values, const std::string& origin) {
  const Option* option = find(name);
  if (option == nullptr) refuseUnknownOption(name, command_, origin);
  values = checkedValues(*option, std::move(values), origin);
  if (option->kind == Kind::Options) {
    for (std::string& value : values) value = checkedOptions(command_, value, cli::mention(name, origin));
  }
  entries_[option->name()] = {option, std::move(values), origin};
}

void Config::reset(std::string_view name) {
  const Option* option = entry(name).option;
  entries_[option->name()] = {option, valuesFrom(*option, option->defaults)};
}

void Config::overlay(const Config& other) {
  for (const auto& [name, given] : other.entries_) {
    if (given.origin) entries_[name] = given;
  }
}

std::string Config::mention(std::string_view name) const {
  return cli::mention(name, origin(name));
}

std::string Config::toYaml(const std::function<bool(const Option&)>& chosen) const {
  std::string text;
  for (const auto& [name, current] : entries_) {
    const Option& option = *current.option;
    if (!chosen(option)) continue;
    text += fmt::format("{}:{}", name, option.is(kList) && current.values.empty() ? "\n  []" : "");
    for (const std::string& value : current.values) {
      text += option.is(kList) ? "\n  - " : " ";
      text += option.kind == Kind::Options ? value : yamlScalar(value);
    }
    text += '\n';
  }
  return text;
}

}  // namespace verso::cli
