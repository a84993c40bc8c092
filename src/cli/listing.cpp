#include "cli/listing.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "common/text.h"
#include "common/text_files.h"
#include "common/utf8.h"

namespace verso::cli {

void printLines(std::string_view lines) {
  LineWriter output("stdout");
  output.write(lines.substr(0, lines.size() - 1));
  output.close();
}

std::string printable(std::string_view text) {
  std::string shown;
  while (!text.empty()) {
    const auto [code, bytes] = utf8::first(text);
    const bool isControl = code < 0x20 || (code >= 0x7F && code < 0xA0);
    shown += bytes == 0 || isControl ? "?" : text.substr(0, bytes);
    text.remove_prefix(std::max<size_t>(bytes, 1));
  }
  return shown;
}

std::string megabytes(int64_t bytes) {
  const double count = static_cast<double>(bytes) / (1 << 20);
  return count < 10 ? fmt::format("{:.1f} MB", count) : withCommas(std::llround(count)) + " MB";
}

void Listing::add(std::string_view label, std::string_view value) {
  text_ += fmt::format("{:<14}{}\n", label == lastLabel_ ? "" : label, printable(value));
  lastLabel_ = label;
}

}  // namespace verso::cli
