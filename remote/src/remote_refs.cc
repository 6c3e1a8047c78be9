#include "remote/src/remote_refs.h"

#include "remote/src/endpoint.h"

namespace troupe::remote_internal {

ActorSystem* RemoteRef::System() const { return &link_->endpoint().system(); }

void RemoteRef::Stop() {
  link_->endpoint().watches().Stop(link_->address(), target_.name);
}

void RemoteRef::AddWatcher(const AnyRef& watcher) {
  link_->endpoint().watches().Add(link_->address(), target_.name,
                                  AnyRef(RefPtr(this)), watcher);
}

void RemoteRef::RemoveWatcher(const AnyRef& watcher) {
  link_->endpoint().watches().Remove(link_->address(), target_.name, watcher);
}

Receipt RemoteAsker::Deliver(Message message) {
  if (answered_.load(std::memory_order_relaxed) &&
      (message.Is<Done>() || message.Is<Failure>()))
    return Receipt::Refused();
  // Only a hint: the asking node takes the first answer, and reports the rest.
  answered_.store(true, std::memory_order_relaxed);
  message.MarkReply();
  // An asker has no use for a sender, and naming one costs.
  if (message.envelope()->sender != nullptr) message.set_sender(AnyRef());
  const bool is_failure = message.Is<Failure>();
  std::string refusal;
  const Receipt receipt =
      link_->Send({.answers = id_}, std::move(message), &refusal);
  if (!receipt.accepted && !is_failure) {
    Message failure = Message::Of(Failure{OutcomeUnknown(
        absl::StatusCode::kInternal, "the reply is lost: " + refusal)});
    failure.MarkReply();
    link_->Send({.answers = id_}, std::move(failure));
  }
  return receipt;
}

ActorSystem* RemoteAsker::System() const { return &link_->endpoint().system(); }

bool RemoteAsker::Finished() const {
  return answered_.load(std::memory_order_relaxed) ||
         System()->Now() > deadline_;
}

}  // namespace troupe::remote_internal
