// The workloads that the peers run in two processes.
#include "troupe/remote/remote.h"

#include <string>
#include <vector>

#include "bench.pb.h"
#include "bench/other_process.h"
#include "bench/pairs.h"
#include "troupe/remote/grpc_transport.h"

namespace troupe::bench {
namespace {

void ServeEchoes(const std::string& count) {
  ActorSystem system;
  for (int i = 0; i < std::stoi(count); ++i)
    system.Spawn<Echo<Ball>>(std::to_string(i));
  const auto remote = Remote::Start(system, MakeGrpcTransport()).value();
  Server::AnnounceAndWait(remote->address());
}

double RemotePairs(int pairs, Rally rally, size_t bytes) {
  const OtherProcess server("echoes", std::to_string(pairs));
  ActorSystem system;
  const auto remote = Remote::Start(system, MakeGrpcTransport()).value();
  std::vector<AnyRef> echoes;
  for (int i = 0; i < pairs; ++i) {
    echoes.push_back(system
                         .Select("troupe://troupe@" + server.address() +
                                 "/user/" + std::to_string(i))
                         .ResolveOne()
                         .Wait()
                         .value());
  }
  Ball ball;
  ball.set_body(std::string(bytes, 'x'));
  return Play(system, echoes, rally, ball);
}

const Server kServer("echoes", ServeEchoes);

const Workload kWorkloads[] = {
    {"remote_pairs", "msg/s",
     [] { return RemotePairs(10, {1000, 200'000}, 32); }},
    {"remote_rtt", "us", [] { return 2e6 / RemotePairs(1, {1, 30'000}, 32); }},
    {"remote_large", "MB/s",
     [] { return RemotePairs(1, {16, 10'000}, 65536) * 65536 / 1e6; }},
};

}  // namespace
}  // namespace troupe::bench
