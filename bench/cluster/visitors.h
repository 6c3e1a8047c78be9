#ifndef TROUPE_BENCH_CLUSTER_VISITORS_H_
#define TROUPE_BENCH_CLUSTER_VISITORS_H_

#include <atomic>
#include <cstdint>
#include <string>
#include <thread>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "tests/system/harness/daemon.h"
#include "troupe/core/mutex.h"
#include "troupe/core/system.h"
#include "troupe/testkit/probe.h"

namespace troupe::test {

// Clients that connect, use entities and topics that nobody has used before,
// and go. Those of HTTP call the first node, which must keep running, and those
// of gRPC any. The entity types are "guest", of counters, and "account".
class Visitors {
 public:
  explicit Visitors(TestCluster& cluster);
  ~Visitors() { Stop(); }

  // A visit may fail only if it overlaps the span between these two.
  void BeginOutage() { ++outage_edges_; }
  void EndOutage() { ++outage_edges_; }

  void Stop();

  // The first failure that no outage excuses.
  absl::Status verdict() const;
  int http_visits() const { return http_visits_; }
  int grpc_visits() const { return grpc_visits_; }

 private:
  // Calls `visit` with each number in turn, and counts those that succeed.
  void Repeat(Duration rest, std::atomic<int>& succeeded,
              absl::FunctionRef<absl::Status(int)> visit);
  absl::Status ByHttp(int number);
  absl::Status ByGrpc(int number);

  Daemon& host_;
  std::vector<std::string> contacts_;
  ActorSystem system_;
  testkit::Probe subscriber_{system_};
  std::atomic<uint32_t> outage_edges_ = 0;  // Odd during an outage.
  std::atomic<int> http_visits_ = 0;
  std::atomic<int> grpc_visits_ = 0;
  std::atomic<bool> stopping_ = false;
  mutable Mutex mutex_;
  absl::Status verdict_ ABSL_GUARDED_BY(mutex_);
  std::vector<std::thread> threads_;
};

}  // namespace troupe::test

#endif  // TROUPE_BENCH_CLUSTER_VISITORS_H_
