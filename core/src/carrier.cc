#include "core/src/carrier.h"

#include <chrono>

#include "core/src/runtime.h"

namespace troupe {
namespace internal {

RefPtr<Carrier> Carrier::TakeFrom(Envelope* envelope) {
  auto carrier = RefPtr<Carrier>::Adopt(Of(envelope));
  envelope->has_context = false;
  envelope->sender = carrier->sender.Release();
  return carrier;
}

void Carrier::OpenSpan(std::shared_ptr<const SpanSink> sink,
                       std::string message_type, std::string actor) {
  const uint64_t parent = context.trace->span_id;
  context.trace = context.trace->Child();
  sink_ = std::move(sink);
  span_ = std::make_unique<Span>(
      Span{.name = std::move(message_type),
           .context = *context.trace,
           .parent_id = parent,
           .start = std::chrono::system_clock::now(),
           .attributes = {{"troupe.actor", std::move(actor)}}});
}

Carrier::~Carrier() {
  if (!span_) return;
  span_->end = std::chrono::system_clock::now();
  (*sink_)(std::move(*span_));
}

void AddAmbientTrace(Message& message) {
  if (const TraceContext* trace = CurrentTrace())
    message.FillContext({.trace = *trace});
}

void AddAmbientContext(Message& message) {
  if (const Carrier* ambient = this_thread.ambient)
    message.FillContext(ambient->context);
}

}  // namespace internal

using internal::Carrier;
using internal::this_thread;

const TraceContext* CurrentTrace() {
  const Carrier* ambient = this_thread.ambient;
  return ambient != nullptr && ambient->context.trace ? &*ambient->context.trace
                                                      : nullptr;
}

std::string_view CurrentIdempotencyKey() {
  if (this_thread.ambient == nullptr) return {};
  return this_thread.ambient->context.idempotency_key;
}

TraceScope::TraceScope(TraceContext trace)
    : own_(new Carrier(
          {std::move(trace), std::string(CurrentIdempotencyKey())})),
      outer_(std::exchange(this_thread.ambient, own_)) {}

TraceScope::~TraceScope() {
  this_thread.ambient = outer_;
  own_->Release();
}

void SetSpanSink(ActorSystem& system, SpanSink sink) {
  system.runtime().set_span_sink(
      sink ? std::make_shared<const SpanSink>(std::move(sink)) : nullptr);
}

}  // namespace troupe
