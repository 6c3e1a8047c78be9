// UTF-8, for Troupe's own modules.
#ifndef TROUPE_CORE_INTERNAL_UTF8_H_
#define TROUPE_CORE_INTERNAL_UTF8_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace troupe::internal {

// Some editors put it at the start of a file.
inline constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

// For either kind of string view.
template <class View>
View WithoutByteOrderMark(View text) {
  const bool marked =
      std::string_view(text.data(), text.size()).starts_with(kByteOrderMark);
  return text.substr(marked ? kByteOrderMark.size() : 0);
}

// The bytes of the first character of `text`, which is not empty. Zero if no
// valid one starts there.
inline size_t CharacterLength(std::string_view text) {
  const auto byte = [&](size_t i) { return static_cast<uint8_t>(text[i]); };
  const uint8_t lead = byte(0);
  if (lead < 0x80) return 1;
  const size_t length = lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
  if (lead < 0xC2 || lead > 0xF4 || text.size() < length) return 0;
  // These bounds rule out overlong forms, surrogates and values too high.
  const uint8_t low = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
  const uint8_t high = lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF;
  if (byte(1) < low || byte(1) > high) return 0;
  for (size_t i = 2; i < length; ++i) {
    if ((byte(i) & 0xC0) != 0x80) return 0;
  }
  return length;
}

inline bool IsUtf8(std::string_view text) {
  while (!text.empty()) {
    const size_t length = CharacterLength(text);
    if (length == 0) return false;
    text.remove_prefix(length);
  }
  return true;
}

// Writes controls, and bytes that are no character, as \xNN. So users' text
// cannot forge a line or drive a terminal.
std::string Printable(std::string_view text);

}  // namespace troupe::internal

#endif  // TROUPE_CORE_INTERNAL_UTF8_H_
