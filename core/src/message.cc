#include "troupe/core/message.h"

#include <map>
#include <string>
#include <vector>

#include "absl/strings/str_replace.h"
#include "troupe/core/mutex.h"
#include "troupe/core/ref.h"

namespace troupe {
namespace {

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
  copy.set_sender(sender());
  return copy;
}

AnyRef Message::sender() const { return AnyRef(RefPtr(envelope_->sender)); }

void Message::set_sender(AnyRef sender) {
  RefPtr<Recipient>::Adopt(std::exchange(envelope_->sender, sender.Release()));
}

bool Message::is_ask() const {
  return envelope_->sender != nullptr &&
         envelope_->sender->kind() == Recipient::Kind::kAsker;
}

void Message::Destroy(internal::Envelope* envelope) {
  if (envelope->sender != nullptr) envelope->sender->Release();
  envelope->type->destroy(envelope);
}

}  // namespace troupe
