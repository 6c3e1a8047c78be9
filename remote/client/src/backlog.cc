#include "remote/client/src/backlog.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "absl/strings/str_cat.h"
#include "remote/client/src/batching.h"

namespace troupe::client_internal {
namespace {

// Senders are slowed from this share of the limit on.
constexpr size_t kSharesOfLimit = 32;

}  // namespace

Receipt Target::Deliver(Message message) {
  return backlog_->Add(RefPtr<Recipient>(this), std::move(message));
}

Receipt Backlog::Add(RefPtr<Recipient> target, Message message) {
  Duration patience = tell_timeout_;
  const bool is_ask = message.is_ask();
  if (is_ask) {
    // A little less, so that the ask ends as not delivered.
    patience = static_cast<Asker*>(message.sender().recipient())->timeout();
    patience =
        std::min<Duration>(patience - patience / 10, std::chrono::hours(1));
  }
  const size_t bytes =
      sizeof(Letter) + message.type().weight(message.envelope());
  Letter letter = {std::move(target), std::move(message), bytes,
                   system_->Now() + patience, is_ask};
  bool closed = false;
  {
    Lock lock(mutex_);
    closed = closed_;
    if (!closed && (letters_.empty() || bytes_ + bytes <= max_bytes_)) {
      const size_t load = bytes_ * kSharesOfLimit / max_bytes_;
      if (letters_.empty() || letters_.size() + 1 == wanted_)
        changed_.notify_all();
      letters_.push_back(std::move(letter));
      bytes_ += bytes;
      return load == 0 ? Receipt::Accepted() : Receipt::Congested(load);
    }
  }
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
  Lock lock(mutex_);
  for (const Letter& letter : letters) bytes_ += letter.bytes;
  letters_.insert(letters_.begin(), std::make_move_iterator(letters.begin()),
                  std::make_move_iterator(letters.end()));
  changed_.notify_all();
}

bool Backlog::Take(size_t wanted, size_t most_bytes,
                   const std::atomic<bool>& stop, std::vector<Letter>& out) {
  Lock lock(mutex_);
  while (letters_.empty() && !closed_ && !stop) changed_.wait(mutex_);
  if (letters_.size() < wanted && !closed_ && !stop) {
    wanted_ = wanted;
    changed_.wait_for(mutex_, LingerFor(wanted));
    wanted_ = 0;
  }
  if (stop || letters_.empty()) return !stop && !closed_;
  size_t taken = 0;
  do {
    taken += letters_.front().bytes;
    out.push_back(std::move(letters_.front()));
    letters_.pop_front();
  } while (!letters_.empty() && taken + letters_.front().bytes <= most_bytes);
  bytes_ -= taken;
  return true;
}

void Backlog::Wake() {
  Lock lock(mutex_);
  changed_.notify_all();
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
  Lock lock(mutex_);
  closed_ = true;
  changed_.notify_all();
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
