#include "remote/client/src/backlog.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "absl/strings/str_cat.h"
#include "troupe/core/path.h"

namespace troupe::client_internal {
namespace {

// Senders are slowed from this share of the limit on.
constexpr size_t kSharesOfLimit = 32;

}  // namespace

Receipt Target::Deliver(Message message) {
  return backlog_->Add(RefPtr(this), std::move(message));
}

std::string Target::Path() const {
  return is_entity_ ? absl::StrCat("/entity/", PercentEncode(name_), "/",
                                   PercentEncode(id_))
                    : name_;
}

ActorSystem* Target::System() const { return &backlog_->system(); }

Receipt Backlog::Add(RefPtr<Target> target, Message message) {
  Duration patience = tell_timeout_;
  Asker* const asker = message.is_ask()
                           ? static_cast<Asker*>(message.sender().recipient())
                           : nullptr;
  if (asker != nullptr) {
    // A little less, so that the ask ends as not delivered.
    patience = asker->timeout();
    patience =
        std::min<Duration>(patience - patience / 10, std::chrono::hours(1));
  }
  const size_t bytes = sizeof(Letter) + target->name().size() +
                       target->id().size() +
                       message.type().weight(message.envelope());
  const bool is_proto = message.type().proto != nullptr;
  Letter letter = {std::move(target),
                   std::move(message),
                   bytes,
                   system_->Now() + patience,
                   asker,
                   is_proto};
  bool closed = false;
  bool awaited = false;
  size_t load = 0;
  {
    Lock lock(mutex_);
    closed = closed_;
    if (!closed && (letters_.empty() || bytes_ + bytes <= max_bytes_)) {
      load = bytes_ * kSharesOfLimit / max_bytes_;
      letters_.push_back(std::exchange(letter, {}));
      bytes_ += bytes;
      awaited = std::exchange(awaited_, false);
    }
  }
  if (awaited) Wake();
  if (!letter.message)
    return load == 0 ? Receipt::Accepted() : Receipt::Congested(load);
  if (closed) {
    Refuse(std::move(letter), DeadLetterReason::kStopped,
           "the client has stopped");
  } else {
    Refuse(std::move(letter), DeadLetterReason::kOverflow,
           absl::StrCat("the client's queue holds its limit of ", max_bytes_,
                        " bytes"));
  }
  return Receipt::Refused();
}

void Backlog::Return(std::vector<Letter> letters) {
  {
    Lock lock(mutex_);
    for (const Letter& letter : letters) bytes_ += letter.bytes;
    letters_.insert(letters_.begin(), std::make_move_iterator(letters.begin()),
                    std::make_move_iterator(letters.end()));
  }
  Wake();
}

void Backlog::SetTaker(Taker& taker) {
  {
    Lock lock(taker_mutex_);
    taker_ = &taker;
  }
  Wake();
}

void Backlog::DropTaker(const Taker& taker) {
  Lock lock(taker_mutex_);
  if (taker_ == &taker) taker_ = nullptr;
}

void Backlog::Wake() {
  bool closed = false;
  {
    Lock lock(mutex_);
    closed = closed_;
    if (!closed && std::exchange(posted_, shared_from_this())) return;
  }
  closed ? CallTaker() : system_->Post(this);
}

void Backlog::Run() {
  std::shared_ptr<Backlog> self;
  {
    Lock lock(mutex_);
    self.swap(posted_);
  }
  CallTaker();
}

void Backlog::CallTaker() {
  Lock lock(taker_mutex_);
  if (taker_ != nullptr) (*taker_)();
}

bool Backlog::Take(size_t most_bytes, std::vector<Letter>& out) {
  Lock lock(mutex_);
  awaited_ = letters_.empty();
  if (awaited_) return !closed_;
  size_t taken = 0;
  do {
    taken += letters_.front().bytes;
    out.push_back(std::move(letters_.front()));
    letters_.pop_front();
  } while (!letters_.empty() && taken + letters_.front().bytes <= most_bytes);
  bytes_ -= taken;
  return true;
}

void Backlog::Expire(Instant time, std::string_view cause) {
  std::vector<Letter> expired;
  {
    Lock lock(mutex_);
    for (Letter& letter : letters_) {
      if (letter.expiry > time) continue;
      bytes_ -= letter.bytes;
      expired.push_back({std::move(letter.target), std::move(letter.message)});
    }
    std::erase_if(letters_, [time](const Letter& letter) {
      return letter.expiry <= time;
    });
  }
  for (Letter& letter : expired)
    Refuse(std::move(letter), DeadLetterReason::kUnreachable, cause);
}

void Backlog::Close() {
  {
    Lock lock(mutex_);
    closed_ = true;
  }
  Wake();
}

bool Backlog::empty() {
  Lock lock(mutex_);
  return letters_.empty();
}

void Backlog::Refuse(Letter letter, DeadLetterReason reason,
                     std::string_view cause) const {
  system_->ReportDeadLetter(std::move(letter.message), letter.target->Path(),
                            reason, cause);
}

}  // namespace troupe::client_internal
