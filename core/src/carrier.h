#ifndef TROUPE_CORE_SRC_CARRIER_H_
#define TROUPE_CORE_SRC_CARRIER_H_

#include <memory>
#include <string>
#include <utility>

#include "core/src/thread_state.h"
#include "troupe/core/context.h"
#include "troupe/core/ref.h"

namespace troupe::internal {

// Holds a message's context. It takes the place of the envelope's sender, and
// holds that too, so an envelope needs no room for it. While the message is
// handled it is the thread's ambient context, and its end ends the span.
class Carrier final : public Recipient {
 public:
  explicit Carrier(MessageContext context) : context(std::move(context)) {}

  // Null if the message has no context.
  static Carrier* Of(const Envelope* envelope) {
    return envelope->has_context ? static_cast<Carrier*>(envelope->sender)
                                 : nullptr;
  }
  // Puts the sender back in its place. The envelope must have a context.
  static RefPtr<Carrier> TakeFrom(Envelope* envelope);

  // Makes a span of its own, under the one that sent the message.
  void OpenSpan(std::shared_ptr<const SpanSink> sink, std::string message_type,
                std::string actor);
  void NoteError(const absl::Status& error) {
    if (span_) span_->status.Update(error);
  }

  Receipt Deliver(Message message) override {
    return sender.Deliver(std::move(message));
  }
  std::string Path() const override { return sender.Path(); }
  ActorSystem* System() const override { return nullptr; }

  MessageContext context;
  AnyRef sender;

 private:
  ~Carrier() override;

  std::unique_ptr<Span> span_;
  std::shared_ptr<const SpanSink> sink_;
};

// Gives a new message this thread's trace, unless it has its own.
void AddAmbientTrace(Message& message);

// Gives the running handler's whole context to a message that goes on in place
// of the handler's own.
void AddAmbientContext(Message& message);

// Makes work for another thread or time run in this thread's present trace.
template <class Function>
Function InAmbientTrace(Function work) {
  const TraceContext* trace = CurrentTrace();
  if (trace == nullptr) return work;
  return [trace = *trace, work = std::move(work)](auto... arguments) mutable {
    const TraceScope scope(trace);
    return work(std::move(arguments)...);
  };
}

}  // namespace troupe::internal

#endif  // TROUPE_CORE_SRC_CARRIER_H_
