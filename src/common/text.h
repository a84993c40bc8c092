#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace verso {

/// The non-empty pieces between any of the separators.
std::vector<std::string_view> splitAt(std::string_view text, std::string_view separators);

std::string join(const std::vector<std::string>& parts, std::string_view separator);

std::string replaceAll(std::string text, std::string_view from, std::string_view to);

/// Without the spaces and tabs at either end.
std::string_view trimmed(std::string_view text);

/// Of the ASCII letters.
std::string lowerCase(std::string text);

constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

/// Files that were put end to end have one at the start of any line.
std::string_view withoutByteOrderMark(std::string_view line);

/// 1234567 becomes "1,234,567".
std::string withCommas(int64_t number);

}  // namespace verso
