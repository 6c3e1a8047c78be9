#include "node/src/gateway/outlet.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <utility>

#include "absl/strings/str_cat.h"
#include "node/src/gateway/extensions.h"
#include "node/src/text.h"
#include "troupe/cluster/pub_sub.h"
#include "troupe/core/dead_letter.h"
#include "troupe/core/outcome.h"
#include "troupe/core/settled.h"

namespace troupe::node {
namespace {

// Past this much, no further calls are read. Each thread's heap keeps what it
// has once held, so a session's memory is several times this.
constexpr size_t kPauseBytes = 1 << 20;
// Past this much, publications are missed.
constexpr size_t kFullBytes = 8 << 20;
// Past this much, replies to calls that were already under way are dropped.
constexpr size_t kMostBytes = 64 << 20;
// What an answer or a publication takes beyond its content.
constexpr size_t kOverheadBytes = 256;
constexpr Duration kLinger = std::chrono::milliseconds(1);
constexpr size_t kMostChanges = 1000;
constexpr size_t kMostSubscriptions = 10'000;

// Each write costs as much as a hundred calls. So while many are under way, a
// batch waits a moment to have this many answers, or kPlentyBytes.
size_t WorthWaitingFor(size_t under_way) {
  constexpr size_t kFew = 32;
  constexpr size_t kPlenty = 200;
  return under_way < kFew ? 0 : std::min(under_way / 2, kPlenty);
}
constexpr size_t kPlentyBytes = 256 << 10;

size_t BytesOf(const v1::Payload& payload) {
  return payload.binary().size() + payload.json().size();
}

}  // namespace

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

bool Outlet::Changed() {
  changed_ = true;
  return Ripe() && !std::exchange(attended_, true);
}

bool Outlet::Ripe() const {
  return urgent_ || answers_ >= wanted_ || bytes_ >= kPlentyBytes;
}

void Outlet::Expect(size_t calls) {
  Lock lock(mutex_);
  expected_ += calls;
}

void Outlet::Reply(uint64_t call, const google::protobuf::Message& reply) {
  {
    Lock lock(mutex_);
    --expected_;
    ++answers_;
    if (closed_) return;
    AddReply(call, reply);
    if (!Changed()) return;
  }
  wake_();
}

void Outlet::Fail(uint64_t call, const absl::Status& status) {
  {
    Lock lock(mutex_);
    --expected_;
    ++answers_;
    if (closed_) return;
    AddError(call, status);
    if (!Changed()) return;
  }
  wake_();
}

void Outlet::AddReply(uint64_t call, const google::protobuf::Message& reply) {
  if (bytes_ >= kMostBytes ||
      (bytes_ >= kFullBytes && system_->OverBudget(bytes_))) {
    return AddError(
        call, OutcomeUnknown(
                  absl::StatusCode::kResourceExhausted,
                  "the reply was dropped, since the client reads too slowly"));
  }
  const google::protobuf::Descriptor* const type = reply.GetDescriptor();
  const size_t bytes = reply.ByteSizeLong();
  v1::Replies& replies = *waiting_.mutable_replies();
  const size_t index = std::ranges::find(types_, type) - types_.begin();
  if (index == types_.size()) {
    types_.push_back(type);
    replies.add_types(std::string(type->full_name()));
  }
  replies.add_calls(call);
  replies.add_type_indexes(index);
  replies.add_sizes(bytes);
  reply_data_.Append(reply, bytes);
  bytes_ += kOverheadBytes + bytes;
}

void Outlet::AddError(uint64_t call, const absl::Status& status) {
  const Outcome outcome = OutcomeOf(status);
  v1::CallError& error = *waiting_.add_errors();
  error.set_call(call);
  error.set_code(status.raw_code());
  error.set_message(TextForClient(status));
  error.set_outcome(outcome == Outcome::kAnswered ? v1::CallError::ANSWERED
                    : outcome == Outcome::kNotDelivered
                        ? v1::CallError::NOT_DELIVERED
                        : v1::CallError::UNKNOWN);
  error.set_try_elsewhere(outcome == Outcome::kNotDelivered &&
                          !gateway_.Openness().ok());
  error.set_after_replies(waiting_.replies().calls_size());
  bytes_ += kOverheadBytes + error.message().size();
}

void Outlet::Begun(uint64_t call, size_t told) {
  {
    Lock lock(mutex_);
    taken_ = call;
    expected_ -= told;
    // Answers bring the news of other calls.
    if (closed_ || told == 0 || !Changed()) return;
  }
  wake_();
}

void Outlet::Nudge() {
  {
    Lock lock(mutex_);
    urgent_ = true;
    if (closed_ || !Changed()) return;
  }
  wake_();
}

void Outlet::BeginChange() {
  Lock lock(mutex_);
  ++changes_;
}

void Outlet::EndChange() {
  Lock lock(mutex_);
  --changes_;
}

bool Outlet::Full() const {
  return bytes_ >= kPauseBytes || changes_ >= kMostChanges;
}

bool Outlet::PauseIfFull() {
  Lock lock(mutex_);
  return paused_ = Full();
}

bool Outlet::TryUnpause() {
  Lock lock(mutex_);
  return !Full() && std::exchange(paused_, false);
}

void Outlet::Finish() {
  {
    Lock lock(mutex_);
    finished_ = true;
  }
  EndAll();
  Nudge();
}

bool Outlet::Publish(v1::Publication& publication) {
  {
    Lock lock(mutex_);
    if (closed_ || bytes_ >= kFullBytes || system_->OverBudget(bytes_))
      return false;
    bytes_ += kOverheadBytes + BytesOf(publication.message());
    waiting_.add_publications()->Swap(&publication);
    urgent_ = true;
    if (!Changed()) return true;
  }
  wake_();
  return true;
}

Future<Done> Outlet::Subscribe(const v1::SubscribeRequest& request) {
  absl::Status named = PubSub::CheckName(request.topic());
  named.Update(PubSub::CheckGroup(request.group()));
  if (!named.ok()) return Settled<Done>(named);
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

Outlet::Taken Outlet::Take(News& out) {
  v1::Answers().Swap(&out.answers);
  Lock lock(mutex_);
  if (closed_ || (finished_ && expected_ == 0 && !changed_))
    return Taken::kOver;
  if (changed_ && wanted_ == 0) {
    wanted_ = WorthWaitingFor(expected_ + answers_);
    if (!Ripe()) {
      linger_ = system_->After(kLinger,
                               [self = shared_from_this()] { self->Nudge(); });
    }
  }
  attended_ = changed_ && Ripe();
  if (!attended_) return Taken::kNothing;
  std::exchange(linger_, {}).Cancel();
  changed_ = urgent_ = false;
  answers_ = wanted_ = 0;
  types_.clear();
  waiting_.Swap(&out.answers);
  out.reply_data = std::exchange(
      reply_data_, remote_internal::PieceWriter(reply_data_.size()));
  out.answers.set_taken(taken_);
  bytes_ = 0;
  return Taken::kNews;
}

void Outlet::Close() {
  {
    Lock lock(mutex_);
    closed_ = true;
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
