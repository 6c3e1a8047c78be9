#include "remote/client/src/packer.h"

#include <algorithm>
#include <chrono>
#include <span>
#include <utility>

#include "remote/client/src/subscriptions.h"
#include "troupe/core/context.h"

namespace troupe::client_internal {
namespace {

// How many of the latest forms a letter is compared with.
constexpr size_t kRecentForms = 16;

}  // namespace

const char* Packer::Add(const Letter& letter, Instant now) {
  const Message& message = letter.message;
  if (const google::protobuf::Message* proto = message.proto()) {
    const std::string& id = letter.target->id();
    // The backlog has weighed it.
    const int bytes = proto->GetCachedSize();
    calls_.add_form_indexes(FormOf(letter, now));
    calls_.add_id_sizes(id.size());
    calls_.add_message_sizes(bytes);
    data_.Append(id);
    data_.Append(*proto, bytes);
  } else if (const auto* subscribing = message.As<Subscribing>()) {
    v1::SubscribeRequest request;
    request.set_topic(letter.target->name());
    request.set_group(subscribing->group);
    request.set_subscription(subscribing->id);
    // Text that is not UTF-8 would end the whole stream.
    if (!v1::SubscribeRequest().ParseFromString(request.SerializeAsString()))
      return "the name is not UTF-8";
    AddAboutSubscription(v1::Calls::SUBSCRIBE) = std::move(request);
  } else if (const auto* unsubscribing = message.As<Unsubscribing>()) {
    AddAboutSubscription(v1::Calls::UNSUBSCRIBE)
        .set_subscription(unsubscribing->id);
  } else {
    return "only a protobuf message can be sent to a cluster";
  }
  return nullptr;
}

Frame Packer::Finish() {
  Frame frame = std::exchange(data_, remote_internal::PieceWriter(data_.size()))
                    .Finish(calls_, v1::Calls::kDataFieldNumber);
  calls_.Clear();
  shared_.clear();
  return frame;
}

uint32_t Packer::FormOf(const Letter& letter, Instant now) {
  const Target& target = *letter.target;
  const Message& message = letter.message;
  const MessageContext* const context = message.context();
  const uint32_t timeout_ms =
      letter.asker != nullptr
          ? std::chrono::ceil<std::chrono::milliseconds>(letter.expiry - now)
                .count()
          : 0;
  const uint32_t index = calls_.forms_size();
  if (context == nullptr) {
    for (const Shared& form :
         std::span(shared_).last(std::min(shared_.size(), kRecentForms))) {
      if (form.type == &message.type() && form.timeout_ms == timeout_ms &&
          form.target->is_entity() == target.is_entity() &&
          form.target->name() == target.name())
        return form.index;
    }
    shared_.push_back({&target, &message.type(), timeout_ms, index});
  }
  v1::Calls::Form& form = *calls_.add_forms();
  form.set_kind(letter.asker != nullptr ? v1::Calls::ASK : v1::Calls::TELL);
  target.is_entity() ? form.set_entity_type(target.name())
                     : form.set_target(target.name());
  form.set_type(message.TypeName());
  form.set_timeout_ms(timeout_ms);
  if (context == nullptr) return index;
  form.set_idempotency_key(context->idempotency_key);
  if (context->trace) {
    form.set_traceparent(context->trace->Traceparent());
    form.set_tracestate(context->trace->state);
  }
  return index;
}

v1::SubscribeRequest& Packer::AddAboutSubscription(v1::Calls::Kind kind) {
  calls_.add_form_indexes(calls_.forms_size());
  calls_.add_id_sizes(0);
  calls_.add_message_sizes(0);
  v1::Calls::Form& form = *calls_.add_forms();
  form.set_kind(kind);
  return *form.mutable_subscription();
}

}  // namespace troupe::client_internal
