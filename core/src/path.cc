#include "troupe/core/path.h"

#include <algorithm>
#include <charconv>
#include <cstdint>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"

namespace troupe {
namespace {

constexpr size_t kMaxNameBytes = 4096;

bool IsEscapeAt(std::string_view text, size_t at) {
  return at + 2 < text.size() && absl::ascii_isxdigit(text[at + 1]) &&
         absl::ascii_isxdigit(text[at + 2]);
}

bool IsOneOf(char c, std::string_view marks) {
  return absl::ascii_isalnum(c) || marks.find(c) != std::string_view::npos;
}

bool IsDots(std::string_view name) { return name == "." || name == ".."; }

}  // namespace

absl::Status CheckActorName(std::string_view name) {
  const auto invalid = [&](const std::string& why) {
    return absl::InvalidArgumentError(absl::StrCat(
        "actor name '", absl::CHexEscape(std::string(name.substr(0, 80))), "' ",
        why));
  };
  if (name.empty()) return invalid("is empty");
  if (name.size() > kMaxNameBytes) {
    return invalid(absl::StrCat("is longer than ", kMaxNameBytes, " bytes"));
  }
  if (name.front() == '$')
    return invalid("starts with '$', which marks generated names");
  if (IsDots(name)) return invalid("has a meaning in paths");
  for (size_t i = 0; i < name.size(); ++i) {
    if (name[i] == '%' ? !IsEscapeAt(name, i)
                       : !IsOneOf(name[i], "-_.*$+:@&=,!~';")) {
      return invalid(
          absl::StrCat("holds '", absl::CHexEscape(std::string(1, name[i])),
                       "': write it as ", PercentEncode(name.substr(i, 1))));
    }
  }
  return absl::OkStatus();
}

std::string PercentEncode(std::string_view text) {
  constexpr char kHex[] = "0123456789ABCDEF";
  const std::string_view plain = IsDots(text) ? "" : "-_.~";
  std::string encoded;
  for (const unsigned char c : text) {
    if (IsOneOf(static_cast<char>(c), plain)) {
      encoded += static_cast<char>(c);
    } else {
      encoded += {'%', kHex[c >> 4], kHex[c & 15]};
    }
  }
  return encoded;
}

absl::StatusOr<std::string> PercentDecode(std::string_view text) {
  std::string decoded;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] != '%') {
      decoded += text[i];
    } else if (IsEscapeAt(text, i)) {
      uint8_t byte = 0;
      std::from_chars(&text[i + 1], &text[i + 2] + 1, byte, 16);
      decoded += static_cast<char>(byte);
      i += 2;
    } else {
      return absl::InvalidArgumentError(absl::StrCat(
          "the '%' at byte ", i,
          " is not followed by two hex digits: write a percent sign as %25"));
    }
  }
  return decoded;
}

}  // namespace troupe
