#pragma once

#include "cli/options/option_values.h"

// The YAML of configs: one map from names to values.
namespace verso::cli {

/// The limit on a text, and on what its aliases expand to.
constexpr size_t kMaxYamlBytes = 256 << 10;

struct YamlEntry {
  std::string key;
  std::optional<Values> values;  ///< Nothing unless the value is a scalar, or a list of scalars or of maps.
  std::string origin;            ///< The source and line.
  bool isList = false;
  bool holdsMaps = false;  ///< Each is given as the text of a flow map.
};

/// The entries of a YAML map, in order. `source` names the text in messages.
std::vector<YamlEntry> parseYamlMap(const std::string& text, const std::string& source);
std::string readYamlText(const std::string& path);
std::vector<YamlEntry> readYamlMap(const std::string& path);

/// On one line, such as {fp16: false, precision: [float32]}.
std::string flowMapOf(const std::vector<YamlEntry>& entries);

/// Quoted if it must be.
std::string yamlScalar(const std::string& text);

}  // namespace verso::cli
