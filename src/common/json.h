#pragma once

#include <json/value.h>

#include <cstdint>
#include <string>

namespace verso {

/// A JSON object from a file that someone else wrote. A member of the wrong type is an Error that names it.
class JsonObject {
 public:
  static constexpr size_t kMaxBytes = 16 << 20;

  /// `source` names the text in messages.
  JsonObject(const std::string& text, std::string source);
  explicit JsonObject(const std::string& path);

  const std::string& source() const { return source_; }
  const Json::Value& root() const { return root_; }

  // A member that is absent or null has the value `fallback`.
  int integer(const std::string& key, int fallback) const;
  double number(const std::string& key, double fallback) const;
  bool flag(const std::string& key, bool fallback) const;
  std::string text(const std::string& key, const std::string& fallback) const;

 private:
  Json::Value member(const std::string& key, Json::Value fallback, bool (Json::Value::*hasType)() const,
                     const char* type) const;

  std::string source_;
  Json::Value root_;
};

/// In ASCII, on one line unless it is indented.
std::string jsonText(const Json::Value& value, const std::string& indentation = "");

}  // namespace verso
