#include "cluster/src/data/layout.h"

#include <algorithm>
#include <cstddef>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"

namespace troupe::data {
namespace {

constexpr size_t kMaxNameBytes = 1024;
constexpr size_t kQuotedBytes = 80;
// In a segment, one of these follows each NUL.
constexpr char kEnd = '\0';
constexpr char kLiteral = '\1';

}  // namespace

absl::Status CheckName(std::string_view what, std::string_view name) {
  if (!name.empty() && name.size() <= kMaxNameBytes &&
      std::ranges::none_of(name, absl::ascii_iscntrl)) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError(absl::StrCat(
      "the ", std::string(what), " '",
      absl::CHexEscape(std::string(name.substr(0, kQuotedBytes))),
      "' is not 1 to ", kMaxNameBytes, " bytes with no control characters"));
}

std::string SlotOf(std::string_view key, std::string_view type) {
  return std::string(key).append(1, '\0').append(type);
}

std::string_view KeyOf(std::string_view slot) {
  return slot.substr(0, slot.find('\0'));
}

std::string_view TypeOf(std::string_view slot) {
  return slot.substr(slot.find('\0') + 1);
}

std::string SegmentPrefix(std::string_view text) {
  std::string prefix;
  for (const char c : text) {
    prefix += c;
    if (c == '\0') prefix += kLiteral;
  }
  return prefix;
}

std::string SegmentOf(std::string_view text) {
  return SegmentPrefix(text).append({'\0', kEnd});
}

std::string TextOf(std::string_view segment) {
  std::string text;
  for (size_t i = 0; i + 2 < segment.size(); ++i) {
    text += segment[i];
    if (segment[i] == '\0') ++i;
  }
  return text;
}

std::string_view FirstSegment(std::string_view path) {
  for (size_t i = path.find('\0'); i != path.npos && i + 1 < path.size();
       i = path.find('\0', i + 2)) {
    if (path[i + 1] == kEnd) return path.substr(0, i + 2);
    if (path[i + 1] != kLiteral) break;
  }
  return {};
}

}  // namespace troupe::data
