#include "node/src/gateway/grpc_streams.h"

#include <chrono>
#include <future>
#include <memory>
#include <optional>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "node/src/gateway/bell.h"
#include "node/src/gateway/outlet.h"
#include "node/src/gateway/session_calls.h"
#include "node/src/text.h"
#include "troupe/remote/internal/grpc_bytes.h"

namespace troupe::node {
namespace {

// How often an idle stream looks at the node's state.
constexpr Duration kTick = std::chrono::milliseconds(50);

v1::Answers::State StateOf(const NodeGateway& gateway) {
  if (!gateway.Openness().ok()) return v1::Answers::CLOSING;
  return gateway.Readiness().ok() ? v1::Answers::READY : v1::Answers::UNREADY;
}

// Two chains of steps run side by side, each on whichever thread its last
// operation ends: one reads calls, and one writes what the outlet has.
class Session final : public AsyncCall {
 public:
  using AsyncCall::AsyncCall;

  ~Session() override {
    ticks_.Cancel();
    if (outlet_) outlet_->Close();
  }

 private:
  void Request(Tag* tag) override {
    serving().methods.RequestSession(&context(), &stream_, &serving().queue,
                                     &serving().queue, tag);
  }

  void OnAccepted() override {
    std::make_shared<Session>(serving())->Await();
    absl::StatusOr<StreamCount::Place> place = serving().streams.Enter();
    if (!place.ok()) return Finish(place.status());
    place_ = *std::move(place);
    NodeGateway& gateway = serving().gateway;
    outlet_ = std::make_shared<Outlet>(gateway, [weak = Weak<Session>()] {
      // Handed on, since a publisher's thread must not be the one to end it.
      if (std::shared_ptr<Session> self = weak.lock()) {
        Session& session = *self;
        session.write_.Post(session.system(), std::move(self));
      }
    });
    session_.emplace(gateway, outlet_);
    ticks_ =
        gateway.system().Every(kTick, [outlet = outlet_] { outlet->Nudge(); });
    outlet_->Nudge();
    Read();
  }

  void Read() {
    stream_.Read(&batch_, Then([this](bool read) { OnRead(read); }));
  }

  void OnRead(bool read) {
    if (read) fault_ = session_->Begin(remote_internal::ReceivedBytes(batch_));
    if (!read || !fault_.ok()) return outlet_->Finish();
    const Duration pause = session_->TakePause();
    // The receivers go first, so that their replies count against the next
    // read.
    if (pause == Duration::zero())
      return read_.Post(system(), shared_from_this());
    system().After(pause, [weak = Weak<Session>()] {
      if (const auto self = weak.lock()) self->ReadUnlessFull();
    });
  }

  void ReadUnlessFull() {
    if (!outlet_->PauseIfFull()) Read();
  }

  void Write() {
    // Once Take has found nothing, another thread may be here.
    Outlet::News news;
    Outlet::Taken taken;
    while ((taken = outlet_->Take(news)) == Outlet::Taken::kNews) {
      if (outlet_->TryUnpause()) Read();
      if (!Stamp(news.answers)) continue;
      const grpc::ByteBuffer bytes = remote_internal::ToByteBuffer(
          std::move(news.reply_data)
              .Finish(news.answers, v1::Answers::kReplyDataFieldNumber));
      return stream_.Write(bytes, Then([this](bool written) {
                             if (written)
                               write_.Post(system(), shared_from_this());
                           }));
    }
    if (taken == Outlet::Taken::kOver) Finish(fault_);
  }

  // Adds the node's state. False if `answers` would tell the client nothing.
  bool Stamp(v1::Answers& answers) {
    const NodeGateway& gateway = serving().gateway;
    const std::optional<v1::Answers::State> before = state_;
    if (!before)
      answers.set_max_message_bytes(gateway.config().remote.max_message_bytes);
    const Instant now = BootTime();
    if (!before || now - looked_ >= kTick / 2 || !gateway.Openness().ok()) {
      looked_ = now;
      if (state_ != v1::Answers::CLOSING) state_ = StateOf(gateway);
    }
    answers.set_state(*state_);
    return std::exchange(taken_, answers.taken()) != answers.taken() ||
           state_ != before || answers.has_replies() ||
           !answers.errors().empty() || !answers.publications().empty();
  }

  void Finish(const absl::Status& status) {
    stream_.Finish(
        ToGrpc(context(), WithOutcome(status, Outcome::kNotDelivered)),
        Then([](bool) {}));
  }

  grpc::ServerAsyncReaderWriter<grpc::ByteBuffer, grpc::ByteBuffer> stream_{
      &context()};
  StreamCount::Place place_;
  std::shared_ptr<Outlet> outlet_;
  Timer ticks_;

  // For reading.
  Step read_{[this] { ReadUnlessFull(); }};
  grpc::ByteBuffer batch_;
  std::optional<SessionCalls> session_;
  absl::Status fault_;  // The writer's, once the outlet is over.

  // For writing.
  Step write_{[this] { Write(); }};
  std::optional<v1::Answers::State> state_;
  Instant looked_;
  uint64_t taken_ = 0;
};

}  // namespace

void ServeSessions(const Serving& serving) {
  std::make_shared<Session>(serving)->Await();
}

absl::Status ServeSubscription(NodeGateway& gateway,
                               grpc::ServerContext& context,
                               const v1::SubscribeRequest& request,
                               grpc::ServerWriter<v1::Publication>& stream) {
  if (absl::Status open = gateway.Openness(); !open.ok()) return open;
  const auto bell = std::make_shared<Bell>();
  const auto outlet =
      std::make_shared<Outlet>(gateway, [bell] { bell->Ring(); });
  const absl::Cleanup close = [&] { outlet->Close(); };
  std::promise<absl::Status> known;
  std::future<absl::Status> subscribed = known.get_future();
  outlet->Subscribe(request).Then(
      [known = std::move(known)](const absl::StatusOr<Done>& done) mutable {
        known.set_value(done.status());
      });
  // Publications wait in the outlet meanwhile.
  while (subscribed.wait_for(kTick) != std::future_status::ready) {
    if (context.IsCancelled()) return absl::CancelledError();
  }
  if (absl::Status done = subscribed.get(); !done.ok()) return done;
  bool sound = stream.Write(v1::Publication());
  for (Outlet::News news; sound && !context.IsCancelled();) {
    if (outlet->Take(news) != Outlet::Taken::kNews) bell->Await(kTick);
    for (const v1::Publication& publication : news.answers.publications())
      sound = sound && stream.Write(publication);
    if (absl::Status open = gateway.Openness(); !open.ok()) return open;
  }
  return absl::CancelledError();
}

}  // namespace troupe::node
