#include "common/utf8.h"

#include <algorithm>
#include <array>
#include <bit>

namespace verso::utf8 {
namespace {

/// By the number of bytes. A smaller code has a shorter form.
constexpr std::array<char32_t, 5> kLeastCode{0, 0, 0x80, 0x800, 0x10000};

}  // namespace

Character first(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0x80) return {lead, 1};
  const size_t bytes = std::countl_one(lead);
  if (bytes < 2 || bytes > 4 || bytes > text.size()) return {};
  char32_t code = lead & (0x7FU >> bytes);
  for (size_t i = 1; i < bytes; ++i) {
    if ((text[i] & 0xC0) != 0x80) return {};
    code = code << 6 | (text[i] & 0x3F);
  }
  const bool isSurrogate = code >= 0xD800 && code < 0xE000;
  return code < kLeastCode[bytes] || code > 0x10FFFF || isSurrogate ? Character{} : Character{code, bytes};
}

void append(std::string& text, char32_t code) {
  const auto bytes = std::upper_bound(kLeastCode.begin(), kLeastCode.end(), code) - kLeastCode.begin() - 1;
  text += static_cast<char>(bytes == 1 ? code : 0xF00U >> bytes | code >> 6 * (bytes - 1));
  for (auto left = bytes - 1; left > 0; --left) text += static_cast<char>(0x80 | (code >> 6 * (left - 1) & 0x3F));
}

bool isText(std::string_view text) {
  for (size_t at = 0; at < text.size();) {
    const size_t bytes = static_cast<signed char>(text[at]) > 0 ? 1 : text[at] == 0 ? 0 : first(text.substr(at)).bytes;
    if (bytes == 0) return false;
    at += bytes;
  }
  return true;
}

}  // namespace verso::utf8
