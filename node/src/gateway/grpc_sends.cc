#include "node/src/gateway/grpc_sends.h"

#include <atomic>
#include <chrono>
#include <memory>
#include <utility>

namespace troupe::node {
namespace {

// Takes the trace from the call's metadata, if the request names none.
void AddTrace(const grpc::ServerContext& context, v1::SendRequest& request) {
  if (!request.traceparent().empty()) return;
  for (const auto& [key, value] : context.client_metadata()) {
    if (key == "traceparent")
      request.set_traceparent(value.data(), value.size());
    if (key == "tracestate") request.set_tracestate(value.data(), value.size());
  }
}

// What replies may hold while their clients do not read them, and what gRPC
// keeps for each beside its bytes.
constexpr size_t kMostUnwrittenBytes = 256 << 20;
constexpr size_t kOverheadBytes = 16 << 10;
// A reply up to this size fits any usual window, so it does not wait.
constexpr size_t kSmallBytes = 16 << 10;
// How long a reply may wait for its client, while that limit is reached.
constexpr Duration kPatience = std::chrono::seconds(3);
using Unwritten = std::shared_ptr<std::atomic<size_t>>;

template <class Response, auto kRequest, auto kSend>
class SendCall final : public AsyncCall {
 public:
  SendCall(const Serving& serving, Unwritten unwritten)
      : AsyncCall(serving), unwritten_(std::move(unwritten)) {}

 private:
  void Request(Tag* tag) override {
    (serving().methods.*kRequest)(&context(), &request_, &writer_,
                                  &serving().queue, &serving().queue, tag);
  }

  // Reading JSON may take long, and nobody else polls meanwhile.
  void OnAccepted() override {
    std::make_shared<SendCall>(serving(), unwritten_)->Await();
    send_.Post(system(), shared_from_this());
  }

  void Send() {
    v1::SendRequest request = std::move(request_);
    AddTrace(context(), request);
    (serving().gateway.*kSend)(
        request, [weak = Weak<SendCall>()](absl::StatusOr<Response> result) {
          if (const auto call = weak.lock()) call->Finish(result);
        });
  }

  void Finish(const absl::StatusOr<Response>& result) {
    if (!result.ok()) return Fail(result.status());
    const size_t size = result->ByteSizeLong();
    if (size > kSmallBytes && *unwritten_ >= kMostUnwrittenBytes) {
      return Fail(OutcomeUnknown(
          absl::StatusCode::kResourceExhausted,
          "the reply was dropped, since clients read too slowly"));
    }
    const size_t bytes = kOverheadBytes + size;
    *unwritten_ += bytes;
    const Timer timer = system().Every(kPatience, [weak = Weak<SendCall>()] {
      const auto call = weak.lock();
      if (call && *call->unwritten_ >= kMostUnwrittenBytes)
        call->context().TryCancel();
    });
    writer_.Finish(*result, grpc::Status::OK, Then([this, bytes, timer](bool) {
      timer.Cancel();
      *unwritten_ -= bytes;
    }));
  }

  // An error needs no room in the client's window.
  void Fail(const absl::Status& status) {
    writer_.FinishWithError(ToGrpc(context(), status), Then([](bool) {}));
  }

  const Unwritten unwritten_;
  v1::SendRequest request_;
  grpc::ServerAsyncResponseWriter<Response> writer_{&context()};
  Step send_{[this] { Send(); }};
};

using AskCall = SendCall<v1::Payload, &AsyncMethods::RequestAsk, &Gateway::Ask>;
using TellCall =
    SendCall<Gateway::Empty, &AsyncMethods::RequestTell, &Gateway::Tell>;

// Calls that come together are then taken in one poll.
constexpr int kAwaited = 16;

}  // namespace

void ServeSends(const Serving& serving) {
  const auto unwritten = std::make_shared<std::atomic<size_t>>(0);
  for (int i = 0; i < kAwaited; ++i) {
    std::make_shared<AskCall>(serving, unwritten)->Await();
    std::make_shared<TellCall>(serving, unwritten)->Await();
  }
}

}  // namespace troupe::node
