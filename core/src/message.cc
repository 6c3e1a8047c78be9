#include "troupe/core/message.h"

#include <map>
#include <string>
#include <vector>

#include "absl/strings/str_replace.h"
#include "core/src/carrier.h"
#include "troupe/core/mutex.h"
#include "troupe/core/ref.h"

namespace troupe {
namespace {

using internal::Carrier;

Recipient* SenderOf(const internal::Envelope* envelope) {
  const Carrier* carrier = Carrier::Of(envelope);
  return carrier != nullptr ? carrier->sender.recipient() : envelope->sender;
}

// Types register before main, when protobuf may not yet be able to name them,
// so they are indexed at the next look-up.
class Registry {
 public:
  static Registry& Get() {
    static Registry* const registry = new Registry;
    return *registry;
  }

  void Add(const MessageType* type) {
    Lock lock(mutex_);
    unnamed_.push_back(type);
  }

  const MessageType* Find(std::string_view name) {
    Lock lock(mutex_);
    Index();
    const auto found = by_name_.find(name);
    return found == by_name_.end() ? nullptr : found->second;
  }

  std::vector<std::string> Names() {
    Lock lock(mutex_);
    Index();
    std::vector<std::string> names;
    for (const auto& entry : by_name_) names.push_back(entry.first);
    return names;
  }

 private:
  void Index() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    for (const MessageType* type : unnamed_)
      by_name_.emplace(type->name(), type);
    unnamed_.clear();
  }

  Mutex mutex_;
  std::vector<const MessageType*> unnamed_ ABSL_GUARDED_BY(mutex_);
  std::map<std::string, const MessageType*, std::less<>> by_name_
      ABSL_GUARDED_BY(mutex_);
};

}  // namespace

const MessageType* FindMessageType(std::string_view full_name) {
  return Registry::Get().Find(full_name);
}

std::vector<std::string> MessageTypeNames() { return Registry::Get().Names(); }

bool internal::RegisterMessageType(const MessageType* type) {
  Registry::Get().Add(type);
  return true;
}

// The signature ends in "[M = NAME]", or in "[with M = NAME; ...]".
std::string internal::NameInSignature(std::string_view pretty_function) {
  const std::string_view rest =
      pretty_function.substr(pretty_function.find("M = ") + 4);
  const std::string name(
      rest.substr(0, std::min(rest.find(';'), rest.size() - 1)));
  return absl::StrReplaceAll(name,
                             {{"(anonymous namespace)::", ""},
                              {"std::basic_string<char>", "std::string"}});
}

Message Message::Copy() const {
  if (type().copy == nullptr) return Message();
  Message copy(type().copy(envelope_));
  copy.InheritFrom(*this);
  return copy;
}

AnyRef Message::sender() const { return AnyRef(RefPtr(SenderOf(envelope_))); }

void Message::set_sender(AnyRef sender) {
  if (Carrier* carrier = Carrier::Of(envelope_)) {
    carrier->sender = std::move(sender);
    return;
  }
  RefPtr<Recipient>::Adopt(std::exchange(envelope_->sender, sender.Release()));
}

bool Message::is_ask() const {
  const Recipient* sender = SenderOf(envelope_);
  return sender != nullptr && sender->kind() == Recipient::Kind::kAsker;
}

const MessageContext* Message::context() const {
  const Carrier* carrier = Carrier::Of(envelope_);
  return carrier != nullptr ? &carrier->context : nullptr;
}

MessageContext Message::TakeContext() {
  if (!envelope_->has_context) return {};
  return std::move(Carrier::TakeFrom(envelope_)->context);
}

void Message::set_context(MessageContext context) {
  TakeContext();
  if (!context.trace && context.idempotency_key.empty()) return;
  auto* carrier = new Carrier(std::move(context));
  carrier->sender = AnyRef(
      RefPtr<Recipient>::Adopt(std::exchange(envelope_->sender, carrier)));
  envelope_->has_context = true;
}

void Message::FillContext(const MessageContext& from) {
  Carrier* carrier = Carrier::Of(envelope_);
  if (carrier == nullptr) return set_context(from);
  MessageContext& own = carrier->context;
  if (!own.trace) own.trace = from.trace;
  if (own.idempotency_key.empty()) own.idempotency_key = from.idempotency_key;
}

void Message::InheritFrom(const Message& outer) {
  set_sender(outer.sender());
  if (const MessageContext* context = outer.context()) FillContext(*context);
}

void Message::Destroy(internal::Envelope* envelope) {
  if (envelope->sender != nullptr) envelope->sender->Release();
  envelope->type->destroy(envelope);
}

}  // namespace troupe
