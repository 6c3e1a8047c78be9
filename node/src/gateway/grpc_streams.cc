#include "node/src/gateway/grpc_streams.h"

#include <algorithm>
#include <chrono>
#include <memory>
#include <thread>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "node/src/gateway/outlet.h"
#include "remote/client/src/batch_space.h"

namespace troupe::node {
namespace {

// How often an idle stream looks at the node's state.
constexpr Duration kTick = std::chrono::milliseconds(50);

// Runs the calls of one session, in order.
class Dispatcher {
 public:
  Dispatcher(NodeGateway& gateway, Outlet& outlet)
      : gateway_(gateway), outlet_(outlet) {}

  void Run(const v1::Call& call) {
    const uint64_t number = ++last_;
    switch (call.kind_case()) {
      case v1::Call::kAsk:
        return gateway_.Ask(call.ask(), [ending = Begin(number)](
                                            absl::StatusOr<v1::Payload> reply) {
          ending(reply.status(), reply.ok() ? &*reply : nullptr);
        });
      case v1::Call::kTell:
        // It ends before Tell returns.
        return gateway_.Tell(
            call.tell(), [this](const absl::StatusOr<Gateway::Empty>& told) {
              if (!told.ok()) Begin(last_)(told.status());
            });
      case v1::Call::kSubscribe:
        if (const absl::Status open = gateway_.Openness(); !open.ok())
          return Begin(number)(open);
        return EndBy(outlet_.Subscribe(call.subscribe()), number);
      case v1::Call::kUnsubscribe:
        return EndBy(outlet_.Unsubscribe(call.unsubscribe()), number);
      case v1::Call::KIND_NOT_SET:
        return Begin(number)(
            NotDelivered(absl::StatusCode::kUnimplemented,
                         "this node does not know that kind of call"));
    }
  }

  uint64_t last() const { return last_; }

 private:
  struct Ending {
    void operator()(const absl::Status& status,
                    v1::Payload* reply = nullptr) const {
      outlet->Answer(number, status, reply,
                     !status.ok() &&
                         OutcomeOf(status) == Outcome::kNotDelivered &&
                         !gateway->Openness().ok());
    }

    const NodeGateway* gateway;
    std::shared_ptr<Outlet> outlet;
    uint64_t number;
  };

  Ending Begin(uint64_t number) {
    outlet_.Expect();
    return {&gateway_, outlet_.shared_from_this(), number};
  }

  void EndBy(Future<Done> future, uint64_t number) {
    future.Then([ending = Begin(number)](const absl::StatusOr<Done>& done) {
      ending(done.status());
    });
  }

  NodeGateway& gateway_;
  Outlet& outlet_;
  uint64_t last_ = 0;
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
    client_internal::BatchSpace<v1::Calls> space;
    while (true) {
      v1::Calls& calls = space.Next();
      if (!stream.Read(&calls)) break;
      for (const v1::Call& call : calls.calls()) dispatcher.Run(call);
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
