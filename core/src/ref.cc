#include "troupe/core/ref.h"

#include <ostream>

#include "absl/hash/hash.h"
#include "core/src/cell.h"
#include "core/src/completion.h"
#include "troupe/core/outcome.h"
#include "troupe/core/system.h"

namespace troupe {

void Recipient::OnTerminated(const AnyRef& actor) {
  Deliver(Message::Of(Terminated{actor}));
}

Receipt AnyRef::DeliverToNobody(Message message) {
  constexpr char kCause[] = "the reference is empty";
  if (internal::Cell* cell = internal::this_thread.running()) {
    return cell->System()->ReportDeadLetter(std::move(message), "/deadLetters",
                                            DeadLetterReason::kNoRecipient,
                                            kCause);
  }
  if (message.is_ask()) {
    message.sender().Deliver(Message::Of(
        Failure{NotDelivered(absl::StatusCode::kNotFound, kCause)}));
  }
  return Receipt::Refused();
}

Future<Done> AnyRef::WhenStopped(Duration timeout) const {
  internal::Completion* completion =
      internal::Completion::Start(*this, &kTypeOf<Terminated>, timeout);
  const AnyRef watcher(RefPtr<Recipient>::Adopt(completion));
  recipient_ ? recipient_->AddWatcher(watcher)
             : completion->OnTerminated(*this);
  return Future<Done>(internal::AnyFuture(completion));
}

Future<Done> AnyRef::StopGracefully(Duration timeout) const {
  Future<Done> stopped = WhenStopped(timeout);
  if (!stopped.Ready()) Deliver(Message::Of(PoisonPill{}));
  return stopped;
}

std::string AnyRef::Path() const {
  return recipient_ ? recipient_->Path() : "/deadLetters";
}

bool AnyRef::operator==(const AnyRef& other) const {
  if (recipient() == other.recipient()) return true;
  return recipient_ && other.recipient_ &&
         recipient_->kind() == Recipient::Kind::kAddressed &&
         other.recipient_->kind() == Recipient::Kind::kAddressed &&
         Path() == other.Path();
}

size_t AnyRef::Hash() const {
  return recipient_ && recipient_->kind() == Recipient::Kind::kAddressed
             ? absl::HashOf(Path())
             : absl::HashOf(recipient());
}

std::ostream& operator<<(std::ostream& out, const AnyRef& ref) {
  return out << ref.Path();
}

}  // namespace troupe
