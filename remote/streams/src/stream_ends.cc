#include "troupe/remote/internal/stream_ends.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "absl/strings/str_cat.h"

namespace troupe::streams::internal {
namespace {

// A consumer lets the producer be this far ahead: so many elements, or so many
// of its own batches, and in any case not many more bytes.
constexpr size_t kLeastWindow = 32;
constexpr size_t kWindowBatches = 16;
constexpr uint64_t kWindowBytes = 4 << 20;
// It reports when it has used this part of either.
constexpr int kReportsPerWindow = 4;
// An element that is larger than this travels alone.
constexpr size_t kBatchBytes = 128 << 10;

Ending Cancelled() {
  return {absl::CancelledError("the stream was cancelled on the other node")};
}

absl::Status Stopped() {
  return absl::UnavailableError(
      "the actor at one end of the stream has stopped");
}

[[noreturn]] void ThrowLoss() {
  throw StreamError(
      absl::DataLossError("elements were lost between the nodes"));
}

struct Broken {
  static constexpr bool kQuietDeadLetter = true;

  absl::Status cause;
};

struct Overdue {};

}  // namespace

// What an end's actor shares with its stage. Both send under the lock, so that
// nothing follows StreamEnd.
class LinkState {
 public:
  // What the other end has said.
  struct News {
    bool connected = false;
    uint64_t element_limit = 0;
    uint64_t bytes_taken = 0;
    std::optional<Ending> ending;
    uint64_t final_count = 0;
  };

  void SetActor(AnyRef actor) {
    Lock lock(mutex_);
    actor_ = std::move(actor);
    if (broken_) actor_.Stop();
  }

  void SetWaker(Waker waker) {
    Lock lock(mutex_);
    waker_ = std::move(waker);
  }

  News Poll(Fifo<v1::StreamBatch>* batches = nullptr) {
    Lock lock(mutex_);
    if (batches != nullptr) batches_.MoveTo(*batches, kUnlimited);
    return news_;
  }

  template <class M>
  void Send(M&& message) {
    Lock lock(mutex_);
    if (!last_word_) SendLocked(Message::Of(std::forward<M>(message)));
  }

  // Only the first call counts.
  void Close(const Ending& ending, uint64_t count) {
    Lock lock(mutex_);
    CloseLocked(ending, count);
  }

  // The rest is for the actor.

  void Connect(AnyRef peer) {
    Lock lock(mutex_);
    peer_ = std::move(peer);
    news_.connected = true;
    if (last_word_) SendLocked(Message::Of(*last_word_));
    waker_.Wake();
  }

  void Hear(const v1::StreamDemand& demand) {
    Lock lock(mutex_);
    news_.element_limit = demand.element_limit();
    news_.bytes_taken = demand.bytes_taken();
    waker_.Wake();
  }

  void Hear(v1::StreamBatch batch) {
    Lock lock(mutex_);
    if (!last_word_) batches_.Push(std::move(batch));
    waker_.Wake();
  }

  void Hear(const v1::StreamEnd& end) {
    Lock lock(mutex_);
    if (news_.ending) return;
    news_.ending = {
        absl::Status(static_cast<absl::StatusCode>(end.code()), end.message()),
        end.abrupt()};
    news_.final_count = end.count();
    CloseLocked({}, 0);
    waker_.Wake();
  }

  // Fails this end, unless it has heard the other's last word.
  void Break(absl::Status cause) {
    Lock lock(mutex_);
    BreakLocked(std::move(cause));
  }

  // What to answer the other end's StreamAttach with.
  absl::Status Verdict() {
    Lock lock(mutex_);
    return broken_ ? news_.ending->status : absl::OkStatus();
  }

  // Once the actor has stopped. The references would make a cycle.
  void Forget() {
    Lock lock(mutex_);
    peer_ = actor_ = AnyRef();
  }

  bool offered = false;  // Set before the actor starts.

 private:
  void SendLocked(Message message) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    if (!peer_ || broken_) return;
    message.MarkEssential();
    if (peer_.Deliver(std::move(message)).accepted) return;
    BreakLocked(absl::UnavailableError(absl::StrCat(
        "a message of the stream could not be sent to ", peer_.Path(),
        ": it is out of reach, or an element is too large")));
  }

  void CloseLocked(const Ending& ending, uint64_t count)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    if (last_word_) return;
    v1::StreamEnd& end = last_word_.emplace();
    end.set_count(count);
    end.set_code(static_cast<int>(ending.status.code()));
    end.set_message(std::string(ending.status.message()));
    end.set_abrupt(ending.abrupt);
    if (news_.connected) return SendLocked(Message::Of(end));
    if (offered) BreakLocked(absl::CancelledError("the offer was withdrawn"));
  }

  void BreakLocked(absl::Status cause) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    if (news_.ending) return;
    news_.ending = {std::move(cause), /*abrupt=*/true};
    broken_ = true;
    waker_.Wake();
    actor_.Stop();
  }

  Mutex mutex_;
  AnyRef actor_ ABSL_GUARDED_BY(mutex_);
  AnyRef peer_ ABSL_GUARDED_BY(mutex_);
  Waker waker_ ABSL_GUARDED_BY(mutex_);
  News news_ ABSL_GUARDED_BY(mutex_);
  Fifo<v1::StreamBatch> batches_ ABSL_GUARDED_BY(mutex_);
  std::optional<v1::StreamEnd> last_word_ ABSL_GUARDED_BY(mutex_);
  bool broken_ ABSL_GUARDED_BY(mutex_) = false;
};

namespace {

// It stays until it has heard the other end's last word, which it answers.
class LinkActor final : public Actor {
 public:
  using Accepts = Messages<v1::StreamAttach, v1::StreamDemand, v1::StreamBatch,
                           v1::StreamEnd, Terminated, Broken, Overdue>;

  LinkActor(std::shared_ptr<LinkState> state, LinkOptions options)
      : state_(std::move(state)), options_(std::move(options)) {}

  void On(const v1::StreamAttach& attach) {
    if (absl::Status refusal = Judge(attach); !refusal.ok())
      return Reply(Failure{std::move(refusal)});
    CancelTimer("attach");
    asker_ = Sender();
    const AnyRef peer = System().FromUri(attach.uri());
    if (!options_.peer) Attach(peer);
    Watch(peer);
    state_->Connect(peer);
  }

  void On(const v1::StreamDemand& demand) { state_->Hear(demand); }
  void On(v1::StreamBatch batch) { state_->Hear(std::move(batch)); }
  void On(const v1::StreamEnd& end) {
    state_->Hear(end);
    Stop();
  }

  void On(const Terminated& terminated) {
    state_->Break(absl::UnavailableError(absl::StrCat(
        "the stream's other end is gone: ", terminated.actor.Path())));
  }

  void On(const Broken& broken) {
    state_->Break(absl::Status(
        asker_ ? absl::StatusCode::kUnavailable : broken.cause.code(),
        absl::StrCat(asker_ ? "the stream has lost its other end: "
                            : "the stream's reference cannot be used: ",
                     broken.cause.message())));
  }

  void On(const Overdue&) {
    state_->Break(absl::DeadlineExceededError(
        absl::StrCat("the stream's other end did not attach within ",
                     FormatDuration(options_.timeout))));
  }

 private:
  void PreStart() override {
    if (options_.timeout != kForever)
      StartTimer("attach", Overdue{}, options_.timeout);
    if (options_.peer) Attach(System().FromUri(*options_.peer));
  }

  void PostStop() override {
    state_->Break(Stopped());
    if (!asker_) return;
    Message answer = troupe::internal::Wrap(state_->Verdict());
    answer.MarkReply();
    asker_.Deliver(std::move(answer));
  }

  absl::Status Judge(const v1::StreamAttach& attach) const {
    if (asker_) return absl::FailedPreconditionError("it is in use already");
    if (attach.produces() == options_.produces) {
      return absl::InvalidArgumentError(options_.produces ? "it is a source"
                                                          : "it is a sink");
    }
    if (attach.element_type() != options_.element_type) {
      return absl::InvalidArgumentError(
          absl::StrCat("its elements are ", options_.element_type, ", not ",
                       attach.element_type()));
    }
    return absl::OkStatus();
  }

  void Attach(const AnyRef& peer) {
    v1::StreamAttach attach;
    attach.set_uri(System().Uri(Self()));
    attach.set_produces(options_.produces);
    attach.set_element_type(options_.element_type);
    // By the mailbox, so that it comes after a StreamEnd that is there.
    peer.Ask<Done>(std::move(attach), kForever)
        .Then([self = Self()](const absl::StatusOr<Done>& answer) {
          if (answer.ok() || self.recipient()->Finished()) return;
          Message broken = Message::Of(Broken{answer.status()});
          broken.MarkEssential();
          self.Deliver(std::move(broken));
        });
  }

  const std::shared_ptr<LinkState> state_;
  const LinkOptions options_;
  AnyRef asker_;  // Of the other end's StreamAttach.
};

}  // namespace

Link::Link(ActorSystem& system, LinkOptions options)
    : state_(std::make_shared<LinkState>()) {
  state_->offered = !options.peer;
  const absl::StatusOr<AnyRef> actor = system.SpawnSystem(
      Props::Of<LinkActor>(state_, std::move(options)), kAnonymous);
  if (!actor.ok()) {
    state_->Break(actor.status());
    return;
  }
  uri_ = system.Uri(*actor);
  state_->SetActor(*actor);
  actor->WhenStopped(kForever).Then(
      [state = state_](const absl::StatusOr<Done>&) {
        state->Break(Stopped());  // It may never have started.
        state->Forget();
      });
}

Link::~Link() { state_->Close(Cancelled(), 0); }

Encoder::Encoder(const Context& context, std::shared_ptr<Link> link)
    : link_(std::move(link)) {
  link_->state().SetWaker(context.waker());
}

Encoder::~Encoder() { Close(Cancelled()); }

std::optional<Ending> Encoder::Poll() {
  LinkState::News news = link_->state().Poll();
  limit_ = news.element_limit;
  bytes_taken_ = news.bytes_taken;
  return std::move(news.ending);
}

size_t Encoder::room() const {
  return bytes_ - bytes_taken_ < kWindowBytes ? limit_ - count_ : 0;
}

void Encoder::Add(const google::protobuf::MessageLite& element) {
  const size_t size = element.ByteSizeLong();
  if (batch_.payloads().size() + size > kBatchBytes) Flush();
  std::string& payloads = *batch_.mutable_payloads();
  if (batch_.sizes().empty()) {
    batch_.set_first(count_);
    payloads.reserve(last_batch_bytes_);
  }
  const size_t start = payloads.size();
  payloads.resize(start + size);
  std::ignore = element.SerializeWithCachedSizesToArray(
      reinterpret_cast<uint8_t*>(payloads.data() + start));
  batch_.add_sizes(static_cast<uint32_t>(size));
  ++count_;
  bytes_ += size;
}

void Encoder::Flush() {
  if (batch_.sizes().empty()) return;
  last_batch_bytes_ = std::min(batch_.payloads().size(), kBatchBytes);
  link_->state().Send(std::exchange(batch_, {}));
}

void Encoder::Close(const Ending& ending) {
  link_->state().Close(ending, count_);
}

Decoder::Decoder(const Context& context, std::shared_ptr<Link> link)
    : link_(std::move(link)) {
  link_->state().SetWaker(context.waker());
}

// To the producer, a consumer that has gone is no failure.
Decoder::~Decoder() { link_->state().Close({}, 0); }

void Decoder::Poll() {
  LinkState::News news = link_->state().Poll(&batches_);
  connected_ = news.connected;
  ending_ = std::move(news.ending);
  final_count_ = news.final_count;
}

void Decoder::Next(google::protobuf::MessageLite& element) {
  const v1::StreamBatch& batch = batches_[0];
  if (batch.sizes().empty() || batch.first() + index_ != count_) ThrowLoss();
  const uint32_t size = batch.sizes(index_);
  if (size > batch.payloads().size() - offset_) ThrowLoss();
  if (!element.ParseFromArray(batch.payloads().data() + offset_,
                              static_cast<int>(size))) {
    throw StreamError(absl::InvalidArgumentError(absl::StrCat(
        "element ", count_, " cannot be parsed as ", element.GetTypeName())));
  }
  ++count_;
  bytes_ += size;
  offset_ += size;
  if (++index_ < batch.sizes_size()) return;
  batches_.Pop();
  index_ = 0;
  offset_ = 0;
}

std::optional<Ending> Decoder::Finish(size_t demand) {
  if (ending_) {
    if (ending_->abrupt) return ending_;
    if (HasNext()) return std::nullopt;
    if (count_ != final_count_) ThrowLoss();
    return ending_;
  }
  const size_t window = std::max(kLeastWindow, kWindowBatches * demand);
  const uint64_t limit = std::max(granted_.element_limit(), count_ + window);
  if (connected_ &&
      (limit - granted_.element_limit() >= window / kReportsPerWindow ||
       bytes_ - granted_.bytes_taken() >= kWindowBytes / kReportsPerWindow)) {
    granted_.set_element_limit(limit);
    granted_.set_bytes_taken(bytes_);
    link_->state().Send(granted_);
  }
  return std::nullopt;
}

}  // namespace troupe::streams::internal
