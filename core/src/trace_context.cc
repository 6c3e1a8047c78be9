// The text form is that of W3C Trace Context, level 1.
#include <algorithm>
#include <charconv>
#include <cstring>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "troupe/core/context.h"
#include "troupe/core/internal/random.h"

namespace troupe {
namespace {

constexpr std::string_view kShape =
    "xx-xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx-xxxxxxxxxxxxxxxx-xx";
constexpr size_t kTraceIdAt = 3;
constexpr size_t kSpanIdAt = 36;
constexpr size_t kFlagsAt = 53;
constexpr size_t kLongestState = 512;

bool IsWellFormed(std::string_view text) {
  // A later version may add fields.
  if (!text.starts_with("00") && text.size() > kShape.size() &&
      text[kShape.size()] == '-') {
    text = text.substr(0, kShape.size());
  }
  return !text.starts_with("ff") &&
         std::ranges::equal(text, kShape, [](char c, char wanted) {
           return wanted == '-'
                      ? c == '-'
                      : absl::ascii_isxdigit(c) && !absl::ascii_isupper(c);
         });
}

template <class Number>
Number HexAt(std::string_view text, size_t start) {
  Number number = 0;
  std::from_chars(&text[start], text.data() + start + 2 * sizeof number, number,
                  16);
  return number;
}

std::string_view FittingState(std::string_view state) {
  if (!std::ranges::all_of(
          state, [](char c) { return absl::ascii_isprint(c) || c == '\t'; })) {
    return {};
  }
  if (state.size() <= kLongestState) return state;
  const size_t comma = state.rfind(',', kLongestState);
  return state.substr(0, comma == state.npos ? 0 : comma);
}

}  // namespace

std::optional<TraceContext> TraceContext::Parse(std::string_view traceparent,
                                                std::string_view tracestate) {
  if (!IsWellFormed(traceparent)) return std::nullopt;
  TraceContext trace = {
      .span_id = HexAt<uint64_t>(traceparent, kSpanIdAt),
      .sampled = (HexAt<uint8_t>(traceparent, kFlagsAt) & 1) != 0,
      .state = std::string(FittingState(tracestate))};
  for (size_t i = 0; i < trace.trace_id.size(); ++i)
    trace.trace_id[i] = HexAt<uint8_t>(traceparent, kTraceIdAt + 2 * i);
  if (trace.span_id == 0 || trace.trace_id == TraceContext().trace_id)
    return std::nullopt;
  return trace;
}

TraceContext TraceContext::Root() {
  TraceContext trace = {.span_id = RandomId(), .sampled = true};
  const uint64_t halves[] = {RandomId(), RandomId()};
  std::memcpy(trace.trace_id.data(), halves, sizeof halves);
  return trace;
}

TraceContext TraceContext::Child() const {
  TraceContext child = *this;
  child.span_id = RandomId();
  return child;
}

std::string TraceContext::TraceId() const {
  return absl::BytesToHexString(
      {reinterpret_cast<const char*>(trace_id.data()), trace_id.size()});
}

std::string TraceContext::Traceparent() const {
  return absl::StrCat("00-", TraceId(), "-",
                      absl::Hex(span_id, absl::kZeroPad16),
                      sampled ? "-01" : "-00");
}

}  // namespace troupe
