#include "node/src/gateway/outlet.h"

#include <atomic>
#include <utility>

#include "absl/strings/str_cat.h"
#include "node/src/gateway/extensions.h"
#include "node/src/text.h"
#include "remote/client/src/batching.h"
#include "troupe/cluster/pub_sub.h"
#include "troupe/core/dead_letter.h"
#include "troupe/core/outcome.h"
#include "troupe/core/settled.h"

namespace troupe::node {
namespace {

// Past this much, no further calls are read, and publications are missed.
constexpr size_t kFullBytes = 8 << 20;
// Past this much, replies to calls that were already under way are dropped.
constexpr size_t kMostBytes = 64 << 20;
// What an answer or a publication takes beyond its content.
constexpr size_t kOverheadBytes = 256;
constexpr size_t kMostSubscriptions = 10'000;

size_t BytesOf(const v1::Payload& payload) {
  return payload.binary().size() + payload.json().size();
}

}  // namespace

std::string TextForClient(const absl::Status& status) {
  // Clients refuse 8 KiB of headers.
  return Printable(status.message().substr(0, 1200));
}

// The subscriber that stands for a client.
class Outlet::Feed final : public Recipient {
 public:
  Feed(std::shared_ptr<Outlet> outlet, uint64_t id, bool as_json)
      : outlet_(std::move(outlet)), id_(id), as_json_(as_json) {}

  Receipt Deliver(Message message) override {
    absl::StatusOr<v1::Payload> payload =
        message.proto() != nullptr ? WritePayload(*message.proto(), as_json_)
                                   : Invalid("it is not a protobuf message");
    v1::Publication publication;
    publication.set_subscription(id_);
    publication.set_missed(missed_.exchange(0));
    if (payload.ok()) {
      publication.mutable_message()->Swap(&*payload);
      if (outlet_->Publish(publication)) return Receipt::Accepted();
    }
    missed_ += publication.missed() + 1;
    return payload.ok()
               ? System()->ReportDeadLetter(
                     std::move(message), Path(), DeadLetterReason::kOverflow,
                     "the client reads too slowly, or has gone")
               : System()->ReportDeadLetter(
                     std::move(message), Path(), DeadLetterReason::kInvalid,
                     std::string(payload.status().message()));
  }
  std::string Path() const override { return "/temp/client"; }
  ActorSystem* System() const override { return outlet_->system_.get(); }

 private:
  const std::shared_ptr<Outlet> outlet_;
  const uint64_t id_;
  const bool as_json_;
  std::atomic<uint64_t> missed_ = 0;
};

void Outlet::Changed() {
  if (!std::exchange(changed_, true)) news_.notify_one();
}

void Outlet::Expect(size_t calls) {
  Lock lock(mutex_);
  expected_ += calls;
}

void Outlet::Skip(size_t calls) {
  Lock lock(mutex_);
  expected_ -= calls;
}

void Outlet::Answer(uint64_t call, const absl::Status& status,
                    const google::protobuf::Message* reply,
                    bool try_elsewhere) {
  Lock lock(mutex_);
  --expected_;
  if (closed_) return;
  Changed();
  v1::Answer& answer = *waiting_.add_answers();
  answer.set_call(call);
  if (waiting_.answers_size() == wanted_) news_.notify_one();
  bytes_ += kOverheadBytes;
  if (reply != nullptr && bytes_ < kMostBytes &&
      (bytes_ < kFullBytes || !system_->OverBudget(bytes_))) {
    if (std::exchange(last_type_, reply->GetDescriptor()) !=
        reply->GetDescriptor())
      answer.set_type(last_type_->full_name());
    reply->SerializePartialToString(answer.mutable_binary());
    bytes_ += answer.binary().size();
    return;
  }
  const absl::Status failure =
      reply == nullptr
          ? status
          : OutcomeUnknown(
                absl::StatusCode::kResourceExhausted,
                "the reply was dropped, since the client reads too slowly");
  if (failure.ok()) return;
  v1::Answer::Error& error = *answer.mutable_error();
  error.set_code(failure.raw_code());
  error.set_message(TextForClient(failure));
  error.set_outcome(
      OutcomeOf(failure) == Outcome::kAnswered       ? v1::Answer::ANSWERED
      : OutcomeOf(failure) == Outcome::kNotDelivered ? v1::Answer::NOT_DELIVERED
                                                     : v1::Answer::UNKNOWN);
  error.set_try_elsewhere(try_elsewhere);
  bytes_ += error.message().size();
}

bool Outlet::Taken(uint64_t call) {
  Lock lock(mutex_);
  taken_ = call;
  Changed();
  while (bytes_ >= kFullBytes && !closed_) room_.wait(mutex_);
  return !closed_;
}

void Outlet::Finish() {
  {
    Lock lock(mutex_);
    finished_ = true;
    news_.notify_one();
  }
  EndAll();
}

bool Outlet::Publish(v1::Publication& publication) {
  Lock lock(mutex_);
  if (closed_ || bytes_ >= kFullBytes || system_->OverBudget(bytes_))
    return false;
  bytes_ += kOverheadBytes + BytesOf(publication.message());
  waiting_.add_publications()->Swap(&publication);
  Changed();
  return true;
}

Future<Done> Outlet::Subscribe(const v1::SubscribeRequest& request) {
  Subscription subscription;
  {
    Lock lock(mutex_);
    if (closed_)
      return Settled<Done>(absl::CancelledError("the stream has ended"));
    if (subscriptions_.size() >= kMostSubscriptions &&
        !subscriptions_.contains(request.subscription())) {
      return Settled<Done>(
          NotDelivered(absl::StatusCode::kResourceExhausted,
                       absl::StrCat("a stream has at most ", kMostSubscriptions,
                                    " subscriptions")));
    }
    absl::Status named = PubSub::CheckName(request.topic());
    if (!request.group().empty())
      named.Update(PubSub::CheckName(request.group()));
    if (!named.ok()) return Settled<Done>(named);
    subscription =
        subscriptions_
            .try_emplace(
                request.subscription(),
                Subscription{request.topic(), request.group(),
                             AnyRef(MakeRef<Feed>(shared_from_this(),
                                                  request.subscription(),
                                                  request.json()))})
            .first->second;
  }
  Future<Done> subscribed = PubSub(*system_).Subscribe(
      subscription.topic, subscription.feed, {.group = subscription.group});
  {
    Lock lock(mutex_);
    if (!closed_) return subscribed;
  }
  // Close came too early to end it.
  return End(subscription);
}

Future<Done> Outlet::Unsubscribe(uint64_t subscription) {
  decltype(subscriptions_)::node_type ended;
  {
    Lock lock(mutex_);
    ended = subscriptions_.extract(subscription);
  }
  return ended ? End(ended.mapped()) : Settled<Done>(Done{});
}

Future<Done> Outlet::End(const Subscription& subscription) const {
  return PubSub(*system_).Unsubscribe(subscription.topic, subscription.feed,
                                      {.group = subscription.group});
}

bool Outlet::Take(Duration timeout, v1::Answers& out) {
  client_internal::Recycle(out);
  Lock lock(mutex_);
  if (closed_ || (finished_ && expected_ == 0 && !changed_)) return false;
  if (!changed_) news_.wait_for(mutex_, timeout);
  wanted_ = client_internal::WorthWaitingFor(expected_);
  if (changed_ && waiting_.answers_size() < wanted_)
    news_.wait_for(mutex_, client_internal::LingerFor(wanted_));
  wanted_ = 0;
  last_type_ = nullptr;
  waiting_.Swap(&out);
  out.set_taken(taken_);
  changed_ = false;
  if (std::exchange(bytes_, 0) >= kFullBytes) room_.notify_one();
  return true;
}

void Outlet::Close() {
  {
    Lock lock(mutex_);
    closed_ = true;
    room_.notify_one();
    news_.notify_one();
  }
  EndAll();
}

void Outlet::EndAll() {
  std::map<uint64_t, Subscription> ended;
  {
    Lock lock(mutex_);
    ended.swap(subscriptions_);
  }
  for (const auto& entry : ended) static_cast<void>(End(entry.second));
}

}  // namespace troupe::node
