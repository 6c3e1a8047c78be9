// The floor under `remote_rtt`: the same exchange on a gRPC stream that both
// ends poll without pause, with no actors, envelopes or parsing.
#include <grpcpp/generic/async_generic_service.h>
#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/grpcpp.h>

#include <string>
#include <thread>

#include "bench/other_process.h"
#include "bench/workload.h"
#include "troupe/core/check.h"

namespace troupe::bench {
namespace {

constexpr int kTrips = 30'000;

void AwaitOperations(grpc::CompletionQueue& queue, int count) {
  while (count > 0) {
    void* tag = nullptr;
    bool ok = false;
    if (queue.AsyncNext(&tag, &ok, gpr_inf_past(GPR_CLOCK_MONOTONIC)) ==
        grpc::CompletionQueue::GOT_EVENT) {
      TROUPE_CHECK(ok);
      --count;
    }
  }
}

// Writing first lets the window update ride on the message.
template <class Stream>
void Exchange(Stream& stream, grpc::CompletionQueue& queue, int trips,
              grpc::ByteBuffer& message) {
  for (int trip = 0; trip < trips; ++trip) {
    stream.Write(message, &stream);
    stream.Read(&message, &stream);
    AwaitOperations(queue, 2);
  }
}

void Serve(const std::string& /*argument*/) {
  grpc::AsyncGenericService service;
  grpc::ServerBuilder builder;
  int port = 0;
  builder.AddListeningPort("127.0.0.1:0", grpc::InsecureServerCredentials(),
                           &port);
  builder.RegisterAsyncGenericService(&service);
  const auto queue = builder.AddCompletionQueue();
  const auto server = builder.BuildAndStart();
  const std::jthread echo([&] {
    grpc::GenericServerContext context;
    grpc::GenericServerAsyncReaderWriter stream(&context);
    service.RequestCall(&context, &stream, queue.get(), queue.get(), &stream);
    AwaitOperations(*queue, 1);
    grpc::ByteBuffer message;
    stream.Read(&message, &stream);
    AwaitOperations(*queue, 1);
    Exchange(stream, *queue, kTrips, message);
    stream.Finish(grpc::Status::OK, &stream);
    AwaitOperations(*queue, 1);
  });
  Server::AnnounceAndWait("ipv4:127.0.0.1:" + std::to_string(port));
}

double RoundTrip() {
  const OtherProcess server("bare_grpc");
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_MINIMAL_STACK, 1);
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  grpc::GenericStub stub(grpc::CreateCustomChannel(
      server.address(), grpc::InsecureChannelCredentials(), arguments));
  grpc::CompletionQueue queue;
  grpc::ClientContext context;
  const auto stream = stub.PrepareCall(&context, "/bare/Echo", &queue);
  stream->StartCall(&context);
  AwaitOperations(queue, 1);

  const grpc::Slice bytes(std::string(40, 'x'));
  grpc::ByteBuffer message(&bytes, 1);
  const Stopwatch watch;
  Exchange(*stream, queue, kTrips, message);
  const double microseconds = watch.Seconds() * 1e6 / kTrips;
  TROUPE_CHECK(message.Length() == bytes.size());

  grpc::Status status;
  stream->Write(message, &context);
  stream->Finish(&status, &context);
  AwaitOperations(queue, 2);
  TROUPE_CHECK(status.ok());
  return microseconds;
}

const Server kServer("bare_grpc", Serve);
const Workload kWorkload("grpc_rtt", "us", RoundTrip);

}  // namespace
}  // namespace troupe::bench
