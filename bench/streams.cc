// Streams: the two workloads that Pekko runs too, and one across processes.
#include "troupe/streams/streams.h"

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "bench.pb.h"
#include "bench/other_process.h"
#include "bench/workload.h"
#include "troupe/core/check.h"
#include "troupe/remote/grpc_transport.h"
#include "troupe/remote/remote.h"
#include "troupe/remote/stream_ref.h"

namespace troupe::bench {
namespace {

constexpr int kLocalElements = 20'000'000;
// As many as remote_pairs has messages.
constexpr int64_t kRemoteElements = 4'000'000;

// The optimiser can neither tell the values nor make several at once.
streams::Source<int> OpaqueNumbers(int count) {
  return streams::Generate([next = 0, count]() mutable -> std::optional<int> {
    if (next == count) return std::nullopt;
    int number = next++;
    asm volatile("" : "+r"(number));
    return number;
  });
}

double LocalStream(bool async) {
  ActorSystem system;
  const Stopwatch watch;
  const streams::Source<int64_t> head =
      OpaqueNumbers(kLocalElements)
          .Map([](int n) { return int64_t{3} * n; })
          .Filter([](int64_t n) { return n % 2 == 0; });
  const int64_t sum = (async ? head.Async() : head)
                          .Map([](int64_t n) { return n + 1; })
                          .Run(system, streams::Fold(int64_t{0}, std::plus<>()))
                          .Wait()
                          .value();
  constexpr int64_t kKept = kLocalElements / 2;
  TROUPE_CHECK(sum == 3 * kKept * (kKept - 1) + kKept);
  return kLocalElements / watch.Seconds();
}

// Each is an int64 and 32 bytes, as in remote_pairs.
void ServeBalls(const std::string&) {
  ActorSystem system;
  const auto remote = Remote::Start(system, MakeGrpcTransport()).value();
  const streams::Source<Ball> balls =
      streams::Range(0, kRemoteElements)
          .Map([body = std::string(32, 'x')](int64_t n) {
            Ball ball;
            ball.set_n(n);
            ball.set_body(body);
            return ball;
          });
  Server::AnnounceAndWait(streams::OfferSource(system, balls).ref.uri());
}

double RemoteStream() {
  const OtherProcess server("balls");
  ActorSystem system;
  const auto remote = Remote::Start(system, MakeGrpcTransport()).value();
  v1::SourceRef ref;
  ref.set_uri(server.address());
  const auto count_in_order = [](int64_t count, const Ball& ball) {
    TROUPE_CHECK(ball.n() == count && ball.body().size() == 32);
    return count + 1;
  };
  const Stopwatch watch;
  const int64_t count =
      streams::FromSourceRef<Ball>(ref)
          .Run(system, streams::Fold(int64_t{0}, count_in_order))
          .Wait()
          .value();
  TROUPE_CHECK(count == kRemoteElements);
  return kRemoteElements / watch.Seconds();
}

const Server kServer("balls", ServeBalls);

const Workload kWorkloads[] = {
    {"stream", "elements/s", [] { return LocalStream(/*async=*/false); }},
    {"stream_async", "elements/s", [] { return LocalStream(/*async=*/true); }},
    {"stream_remote", "elements/s", RemoteStream},
};

}  // namespace
}  // namespace troupe::bench
