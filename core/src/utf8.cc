#include "troupe/core/internal/utf8.h"

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"

namespace troupe::internal {

std::string Printable(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const size_t length = CharacterLength(text);
    const auto lead = static_cast<uint8_t>(text[0]);
    const bool control =
        length == 0 || absl::ascii_iscntrl(lead) ||
        (lead == 0xC2 && static_cast<uint8_t>(text[1]) <= 0xA0);
    if (control) {
      absl::StrAppend(&result, "\\x", absl::Hex(lead, absl::kZeroPad2));
    } else {
      result += text.substr(0, length);
    }
    text.remove_prefix(control ? 1 : length);
  }
  return result;
}

}  // namespace troupe::internal
