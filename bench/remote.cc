// The workloads that the peers run in two processes.
#include "troupe/remote/remote.h"

#include <cstdlib>
#include <filesystem>
#include <string>
#include <vector>

#include "bench.pb.h"
#include "bench/other_process.h"
#include "bench/pairs.h"
#include "troupe/remote/certificates.h"
#include "troupe/remote/grpc_transport.h"

namespace troupe::bench {
namespace {

// Plain text if `folder` is empty.
std::unique_ptr<Transport> TransportWith(const std::string& folder) {
  if (folder.empty()) return MakeGrpcTransport();
  return MakeGrpcTransport(
      {.tls = CertificateOrder{.folder = folder}.FilesOf("node")});
}

// "COUNT FOLDER".
void ServeEchoes(const std::string& argument) {
  ActorSystem system;
  for (int i = 0; i < std::stoi(argument); ++i)
    system.Spawn<Echo<Ball>>(std::to_string(i));
  const auto remote =
      Remote::Start(system,
                    TransportWith(argument.substr(argument.find(' ') + 1)))
          .value();
  Server::AnnounceAndWait(remote->address());
}

double RemotePairs(int pairs, Rally rally, size_t bytes,
                   const std::string& certificates = "") {
  const OtherProcess server("echoes",
                            std::to_string(pairs) + " " + certificates);
  ActorSystem system;
  const auto remote =
      Remote::Start(system, TransportWith(certificates)).value();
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

double ManyPairs(const std::string& certificates) {
  return RemotePairs(10, {1000, 200'000}, 32, certificates);
}

double ManyPairsOverTls() {
  std::string folder = std::filesystem::temp_directory_path() / "troupe-XXXXXX";
  TROUPE_CHECK(mkdtemp(folder.data()) != nullptr);
  IssueCertificates({.folder = folder}).value();
  const double rate = ManyPairs(folder);
  std::filesystem::remove_all(folder);
  return rate;
}

const Server kServer("echoes", ServeEchoes);

const Workload kWorkloads[] = {
    {"remote_pairs", "msg/s", [] { return ManyPairs(""); }},
    {"remote_pairs_tls", "msg/s", ManyPairsOverTls},
    {"remote_rtt", "us", [] { return 2e6 / RemotePairs(1, {1, 30'000}, 32); }},
    {"remote_large", "MB/s",
     [] { return RemotePairs(1, {16, 10'000}, 65536) * 65536 / 1e6; }},
};

}  // namespace
}  // namespace troupe::bench
