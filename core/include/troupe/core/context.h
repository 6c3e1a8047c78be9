#ifndef TROUPE_CORE_CONTEXT_H_
#define TROUPE_CORE_CONTEXT_H_

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "troupe/core/message.h"

namespace troupe {

class ActorSystem;

namespace internal {
class Carrier;
}  // namespace internal

// A place in a W3C trace.
struct TraceContext {
  // Reads the two headers. Empty if `traceparent` is malformed. A `tracestate`
  // is cut to the members that fit in 512 bytes.
  static std::optional<TraceContext> Parse(std::string_view traceparent,
                                           std::string_view tracestate = "");
  // Starts a sampled trace.
  static TraceContext Root();

  // The same trace, with a new span id.
  TraceContext Child() const;
  std::string Traceparent() const;
  // As 32 hexadecimal digits.
  std::string TraceId() const;

  bool operator==(const TraceContext&) const = default;

  std::array<uint8_t, 16> trace_id = {};
  uint64_t span_id = 0;
  bool sampled = false;
  std::string state;
};

inline constexpr size_t kMaxIdempotencyKeyBytes = 255;

// What a message may carry beside its value and its sender, also to other
// nodes. A message with none pays nothing for it.
struct MessageContext {
  // Follows all that the handler tells and asks, but not its timers.
  std::optional<TraceContext> trace;
  // Follows only this message: through Forward, Stash, routers and shards.
  std::string idempotency_key;
};

// Those of the running handler's message, also after a co_await, and valid
// until the handler ends. Null and empty if it has none.
const TraceContext* CurrentTrace();
std::string_view CurrentIdempotencyKey();

// Sends `message` with a key by which its receiver can tell a retry:
//
//   account.Ask(troupe::Idempotent("order-17", deposit));
//
// With a key of over kMaxIdempotencyKeyBytes it becomes a dead letter.
template <class M>
struct Idempotent {
  using Wrapped = M;
  Message Box() && {
    Message boxed = Message::Of(std::move(message));
    boxed.set_context({.idempotency_key = std::move(key)});
    return boxed;
  }

  std::string key;
  M message;
};
template <class M>
Idempotent(std::string, M) -> Idempotent<M>;

// While it lives, what this thread tells and asks belongs to `trace`. It must
// not live across a co_await.
class TraceScope {
 public:
  explicit TraceScope(TraceContext trace);
  ~TraceScope();
  TraceScope(const TraceScope&) = delete;
  TraceScope& operator=(const TraceScope&) = delete;

 private:
  internal::Carrier* const own_;
  internal::Carrier* const outer_;
};

// A finished piece of a sampled trace.
struct Span {
  enum class Kind { kHandler, kServer };

  Kind kind = Kind::kHandler;
  std::string name;
  TraceContext context;
  uint64_t parent_id = 0;  // 0 for a root.
  std::chrono::system_clock::time_point start;
  std::chrono::system_clock::time_point end;
  std::vector<std::pair<std::string, std::string>> attributes;
  absl::Status status;
};

// Gives `sink` a span for each handler of a sampled message, on the handler's
// thread, so it must be quick. With a null one, traces only pass through.
using SpanSink = std::function<void(Span)>;
void SetSpanSink(ActorSystem& system, SpanSink sink);

}  // namespace troupe

#endif  // TROUPE_CORE_CONTEXT_H_
