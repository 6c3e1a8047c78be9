#include "node/src/gateway/grpc_streams.h"

#include <algorithm>
#include <chrono>
#include <future>
#include <memory>
#include <thread>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "node/src/gateway/outlet.h"
#include "remote/client/src/batching.h"
#include "troupe/core/poller.h"

namespace troupe::node {
namespace {

// How often an idle stream looks at the node's state.
constexpr Duration kTick = std::chrono::milliseconds(50);

// Runs the calls of one session, in order.
class Dispatcher final : private Runnable {
 public:
  Dispatcher(NodeGateway& gateway, Outlet& outlet)
      : gateway_(gateway), outlet_(outlet) {}

  // Takes what it needs out of `calls`, and waits as long as their receivers
  // ask. A worker does the sending, so that what goes on to another node leaves
  // in one frame.
  void Dispatch(v1::Calls& calls) {
    calls_ = &calls;
    std::future<void> ran = (ran_ = {}).get_future();
    gateway_.system().Post(this);
    ran.wait();
    std::this_thread::sleep_for(std::exchange(pause_, {}));
  }

  uint64_t last() const { return last_; }

 private:
  struct Ending {
    void operator()(const absl::StatusOr<Done>& done) const {
      (*this)(done.status());
    }
    void operator()(const absl::Status& status,
                    const google::protobuf::Message* reply = nullptr) const {
      outlet->Answer(number, status, reply,
                     !status.ok() &&
                         OutcomeOf(status) == Outcome::kNotDelivered &&
                         !gateway->Openness().ok());
    }

    const NodeGateway* gateway;
    std::shared_ptr<Outlet> outlet;
    uint64_t number;
  };

  void Run() override {
    outlet_.Expect(calls_->calls_size());
    request_.mutable_message()->clear_type();
    for (v1::Call& call : *calls_->mutable_calls()) Begin(call);
    outlet_.Skip(std::exchange(told_, 0));
    std::exchange(ran_, {}).set_value();
  }

  void Begin(v1::Call& call) {
    Ending ending = {&gateway_, outlet_.shared_from_this(), ++last_};
    switch (call.kind()) {
      case v1::Call::ASK:
        return gateway_.AskAndWrite(
            RequestOf(call),
            [ending = std::move(ending)](const absl::StatusOr<Message>& reply,
                                         auto count) {
              const auto proto = ProtoOf(reply);
              count(proto.status());
              ending(proto.status(), proto.value_or(nullptr));
            });
      case v1::Call::TELL: {
        const absl::Status told = gateway_.TellAndPace(RequestOf(call), pause_);
        return told.ok() ? void(++told_) : ending(told);
      }
      case v1::Call::SUBSCRIBE:
        if (const absl::Status open = gateway_.Openness(); !open.ok())
          return ending(open);
        return outlet_.Subscribe(call.subscription()).Then(std::move(ending));
      case v1::Call::UNSUBSCRIBE:
        return outlet_.Unsubscribe(call.subscription().subscription())
            .Then(std::move(ending));
      default:
        return ending(
            NotDelivered(absl::StatusCode::kUnimplemented,
                         "this node does not know that kind of call"));
    }
  }

  const v1::SendRequest& RequestOf(v1::Call& call) {
    request_.mutable_target()->swap(*call.mutable_target());
    v1::Payload& payload = *request_.mutable_message();
    if (!call.type().empty()) payload.set_type(call.type());
    payload.mutable_binary()->swap(*call.mutable_binary());
    if (call.timeout_ms() == 0) {
      request_.clear_timeout();
    } else {
      request_.mutable_timeout()->set_seconds(call.timeout_ms() / 1000);
      request_.mutable_timeout()->set_nanos(
          static_cast<int>(call.timeout_ms() % 1000) * 1'000'000);
    }
    request_.set_idempotency_key(call.idempotency_key());
    request_.set_traceparent(call.traceparent());
    request_.set_tracestate(call.tracestate());
    return request_;
  }

  NodeGateway& gateway_;
  Outlet& outlet_;
  uint64_t last_ = 0;
  size_t told_ = 0;
  v1::SendRequest request_;
  Duration pause_{};
  v1::Calls* calls_ = nullptr;
  std::promise<void> ran_;
};

v1::Answers::State StateOf(const NodeGateway& gateway) {
  if (!gateway.Openness().ok()) return v1::Answers::CLOSING;
  return gateway.Readiness().ok() ? v1::Answers::READY : v1::Answers::UNREADY;
}

void WriteAnswers(const NodeGateway& gateway, Outlet& outlet,
                  grpc::ServerReaderWriter<v1::Answers, v1::Calls>& stream) {
  v1::Answers answers;
  v1::Answers::State state = StateOf(gateway);
  answers.set_state(state);
  answers.set_max_message_bytes(gateway.config().remote.max_message_bytes);
  bool sound = stream.Write(answers);
  Instant looked = BootTime();
  uint64_t taken = 0;
  while (sound && outlet.Take(kTick, answers)) {
    const v1::Answers::State before = state;
    if (BootTime() - looked >= kTick ||
        std::ranges::any_of(answers.answers(), [](const v1::Answer& answer) {
          return answer.error().try_elsewhere();
        })) {
      looked = BootTime();
      if (state != v1::Answers::CLOSING) state = StateOf(gateway);
    }
    if (std::exchange(taken, answers.taken()) == answers.taken() &&
        state == before && answers.answers().empty() &&
        answers.publications().empty()) {
      continue;
    }
    answers.set_state(state);
    sound = stream.Write(answers);
  }
}

}  // namespace

void ServeSession(NodeGateway& gateway, grpc::ServerContext& context,
                  grpc::ServerReaderWriter<v1::Answers, v1::Calls>& stream) {
  const auto outlet = std::make_shared<Outlet>(gateway.system());
  std::jthread reader([&] {
    Dispatcher dispatcher(gateway, *outlet);
    for (v1::Calls calls; stream.Read(&calls);
         client_internal::Recycle(calls)) {
      dispatcher.Dispatch(calls);
      if (!outlet->Taken(dispatcher.last())) break;
    }
    context.IsCancelled() ? outlet->Close() : outlet->Finish();
  });
  WriteAnswers(gateway, *outlet, stream);
  outlet->Close();
}

absl::Status ServeSubscription(NodeGateway& gateway,
                               grpc::ServerContext& context,
                               const v1::SubscribeRequest& request,
                               grpc::ServerWriter<v1::Publication>& stream) {
  if (absl::Status open = gateway.Openness(); !open.ok()) return open;
  const auto outlet = std::make_shared<Outlet>(gateway.system());
  const absl::Cleanup close = [&] { outlet->Close(); };
  Future<Done> subscribed = outlet->Subscribe(request);
  // Publications wait in the outlet meanwhile.
  while (!subscribed.Ready()) {
    if (context.IsCancelled()) return absl::CancelledError();
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  if (const absl::StatusOr<Done> done = subscribed.Wait(); !done.ok())
    return done.status();
  bool sound = stream.Write(v1::Publication());
  v1::Answers news;
  while (sound && !context.IsCancelled() && outlet->Take(kTick, news)) {
    for (const v1::Publication& publication : news.publications())
      sound = sound && stream.Write(publication);
    if (absl::Status open = gateway.Openness(); !open.ok()) return open;
  }
  return absl::CancelledError();
}

}  // namespace troupe::node
