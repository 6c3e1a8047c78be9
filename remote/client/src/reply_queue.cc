#include "remote/client/src/reply_queue.h"

#include <chrono>
#include <string>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "remote/client/src/subscriptions.h"
#include "troupe/core/internal/guest_poller.h"
#include "troupe/core/outcome.h"

namespace troupe::client_internal {
namespace {

Message ReplyIn(const std::string& type, remote_internal::PieceReader& data,
                size_t bytes) {
  if (type == std::string_view("google.protobuf.Empty")) {
    data.Skip(bytes);
    return Message::Of(Done{});
  }
  absl::StatusOr<Message> reply = Unpack(type, data, bytes);
  if (reply.ok()) return *std::move(reply);
  return Message::Of(Failure{OutcomeUnknown(
      absl::StatusCode::kInternal,
      absl::StrCat("the reply cannot be read: ", reply.status().message()))});
}

// Other cores have most of this in their caches. Here the fetches overlap.
void Prefetch(const Letter& letter) {
  __builtin_prefetch(letter.message.envelope(), /*rw=*/1);
  __builtin_prefetch(letter.asker, /*rw=*/1);
  __builtin_prefetch(letter.target.get(), /*rw=*/1);
}

void Deliver(Answered answered) {
  constexpr size_t kAhead = 8;
  // All are parsed first, so that an actor that awaits many is woken once.
  const v1::Replies& replies = answered.replies;
  std::vector<Letter>& letters = answered.replied;
  std::vector<Message> parsed;
  parsed.reserve(letters.size());
  for (int i = 0; i < replies.calls_size(); ++i) {
    if (i + kAhead < letters.size()) Prefetch(letters[i + kAhead]);
    parsed.push_back(ReplyIn(replies.types(replies.type_indexes(i)),
                             answered.reply_data, replies.sizes(i)));
  }
  answered.bytes = {};
  int errors = 0;
  const auto fail_up_to = [&](uint32_t replied) {
    for (; errors < answered.errors.size() &&
           answered.errors[errors].after_replies() <= replied;
         ++errors) {
      if (const Letter& letter = answered.failed[errors]; letter.message)
        Reply(letter, FailureIn(answered.errors[errors]));
    }
  };
  for (size_t i = 0; i < letters.size(); ++i) {
    fail_up_to(i);
    if (const Letter letter = std::move(letters[i]); letter.message)
      Reply(letter, std::move(parsed[i]));
  }
  fail_up_to(UINT32_MAX);
}

}  // namespace

void ReplyQueue::Add(Answered answered) {
  {
    Lock lock(mutex_);
    waiting_.push_back(std::move(answered));
    if (waiting_.size() > 1) return;
  }
  Retain();
  system_->Post(this);
}

void ReplyQueue::Run() {
  Answered first;
  {
    Lock lock(mutex_);
    first = std::move(waiting_.front());
  }
  const Instant start = std::chrono::steady_clock::now();
  Deliver(std::move(first));
  CountNetworkTime(*system_, std::chrono::steady_clock::now() - start);
  bool more = false;
  {
    Lock lock(mutex_);
    waiting_.pop_front();
    more = !waiting_.empty();
  }
  more ? system_->Post(this) : Release();
}

Message FailureIn(const v1::CallError& error) {
  return Message::Of(Failure{WithOutcome(
      {static_cast<absl::StatusCode>(error.code()), error.message()},
      error.outcome() == v1::CallError::ANSWERED        ? Outcome::kAnswered
      : error.outcome() == v1::CallError::NOT_DELIVERED ? Outcome::kNotDelivered
                                                        : Outcome::kUnknown)});
}

void Reply(const Letter& letter, Message reply) {
  reply.MarkReply();
  letter.asker->Deliver(std::move(reply));
}

}  // namespace troupe::client_internal
