// The same asks, by each of the ways into a cluster.
#ifndef TROUPE_BENCH_WIDE_WAYS_H_
#define TROUPE_BENCH_WIDE_WAYS_H_

#include <chrono>
#include <cstdint>
#include <optional>
#include <stop_token>

#include "bench/wide/stage.h"
#include "wide.pb.h"

namespace troupe::bench {

enum Way {
  kMember,   // C++, in a node.
  kSession,  // ClusterClient, on a gRPC stream.
  kUnary,    // A gRPC call for each ask, with a binary payload.
  kHttp,
  kCommand,  // `troupe ask @FILE` for one entity, and else `troupe load`.
  kWays
};

struct Traffic {
  Cargo cargo;

  // Ask N goes to key N % keys, counting from `first`.
  int64_t keys = 1000;
  int64_t first = 0;
  bool skewed = false;   // The keys are drawn by Zipf's law instead.
  bool by_type = false;  // A key names an entity type, not an id.

  // Asks in flight. The first two ways, which do not block, have `depth` asks
  // in flight for each caller.
  int callers = 16;
  int depth = 64;
  // Asks a second. If set, each is timed from when it was due.
  double rate = 0;

  // It ends with the first of these.
  int64_t count = INT64_MAX;
  Duration length = std::chrono::milliseconds(400);
  std::stop_token stop;
  // Untimed asks that come first, and pay for the heaps and windows to grow.
  int warm_up = 0;
};

struct Timing {
  int64_t asks = 0;
  double seconds = 0;
  // In seconds.
  double p99 = 0;
  double p999 = 0;
  double slowest = 0;
};

// Every ask must be answered with its cargo, though `troupe load` checks only
// that it is answered. Empty if that way cannot send such traffic.
std::optional<Timing> Send(Stage& stage, Way way, const Traffic& traffic);

}  // namespace troupe::bench

#endif  // TROUPE_BENCH_WIDE_WAYS_H_
