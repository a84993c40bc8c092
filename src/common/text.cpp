#include "common/text.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <locale>

namespace verso {

std::vector<std::string_view> splitAt(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> pieces;
  for (size_t begin = text.find_first_not_of(separators); begin != std::string_view::npos;) {
    const size_t end = text.find_first_of(separators, begin);
    pieces.push_back(text.substr(begin, end - begin));
    begin = text.find_first_not_of(separators, end);
  }
  return pieces;
}

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
  return fmt::format("{}", fmt::join(parts, separator));
}

std::string replaceAll(std::string text, std::string_view from, std::string_view to) {
  for (size_t at = text.find(from); at != std::string::npos; at = text.find(from, at + to.size())) {
    text.replace(at, from.size(), to);
  }
  return text;
}

std::string_view trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t"), text.size()));
  return text.substr(0, text.find_last_not_of(" \t") + 1);
}

std::string lowerCase(std::string text) {
  for (char& letter : text) letter = std::tolower(letter, std::locale::classic());
  return text;
}

std::string_view withoutByteOrderMark(std::string_view line) {
  return line.substr(line.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0);
}

std::string withCommas(int64_t number) {
  struct Thousands : std::numpunct<char> {
    std::string do_grouping() const override { return "\3"; }
  };
  static const std::locale grouped(std::locale::classic(), new Thousands);
  return fmt::format(grouped, "{:L}", number);
}

}  // namespace verso
