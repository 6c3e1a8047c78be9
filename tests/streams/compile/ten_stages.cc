// A user's file with one pipeline, whose compile time is measured.
#include <numeric>
#include <string>
#include <vector>

#include "troupe/streams/streams.h"

namespace streams = troupe::streams;

class Ruler : public troupe::Actor {
 public:
  using Accepts = troupe::Messages<std::string>;
  int On(const std::string& text) { return static_cast<int>(text.size()); }
};

absl::StatusOr<long> Run(troupe::ActorSystem& system) {
  return streams::Range(0, 1000)
      .Map([](int n) { return 3L * n; })
      .Filter([](long n) { return n % 2 == 0; })
      .Scan(0L, [](long sum, long n) { return sum + n; })
      .Map([](long n) { return std::to_string(n); })
      .Buffer(64)
      .Ask(4, system.Spawn<Ruler>())
      .Async()
      .Grouped(10)
      .MapConcat([](std::vector<int> group) { return group; })
      .Take(100)
      .Run(system, streams::Fold(0L, [](long sum, int n) { return sum + n; }))
      .Wait();
}
