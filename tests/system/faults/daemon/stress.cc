// Actors that fill a node's cores, links and memory.
#include <algorithm>
#include <string>
#include <thread>
#include <vector>

#include "load.pb.h"
#include "tests/system/faults/daemon/types.h"
#include "troupe/demo/demo.pb.h"
#include "troupe/node/node.h"

namespace troupe::test {
namespace {

struct Spin {
  Duration each;
  Instant until;
};

class Spinner : public Actor {
 public:
  using Accepts = Messages<Spin>;

  void On(const Spin& spin) {
    const Instant end = std::min(BootTime() + spin.each, spin.until);
    while (BootTime() < end) {
    }
    if (end < spin.until) {
      Self().Tell(spin);
    } else {
      Stop();
    }
  }
};

struct Flood {
  std::vector<AnyRef> sinks;
  Instant until;
  AnyRef asker;
  uint64_t bytes_sent = 0;
};

// Give it a thread of its own, since it occupies the shared ones.
class Stressor : public Actor {
 public:
  using Accepts = Messages<load::Populate, load::Saturate, Flood>;

  explicit Stressor(Node& node) : node_(node) {}

  Task<absl::Status> On(const load::Populate& populate) {
    constexpr uint32_t kAtOnce = 1000;
    const AnyEntities counters = node_.Entities("counter");
    demo::Add add;
    add.set_amount(1);
    for (uint32_t id = 0; id < populate.counters();) {
      std::vector<Future<demo::Count>> counts;
      while (counts.size() < kAtOnce && id < populate.counters()) {
        counts.push_back(
            counters.Get(std::to_string(id++)).Ask<demo::Count>(add));
      }
      for (Future<demo::Count>& count : counts) {
        const absl::Status status = (co_await count).status();
        if (!status.ok()) co_return status;
      }
    }
    co_return absl::OkStatus();
  }

  void On(const load::Saturate& saturate) {
    Flood flood = {
        .until = BootTime() + std::chrono::seconds(saturate.seconds()),
        .asker = Sender()};
    for (const std::string& peer : saturate.peers()) {
      flood.sinks.push_back(System().FromUri("troupe://" + System().name() +
                                             "@" + peer + "/user/sink"));
    }
    for (unsigned i = 0; i < 2 * std::thread::hardware_concurrency(); ++i) {
      System().Spawn<Spinner>().Tell(
          Spin{std::chrono::milliseconds(saturate.handler_ms()), flood.until});
    }
    Self().Tell(std::move(flood));
  }

  // One round for each message, so that the links can slow this actor.
  void On(Flood flood) {
    if (BootTime() >= flood.until) {
      load::Saturated saturated;
      saturated.set_bytes_sent(flood.bytes_sent);
      flood.asker.Tell(saturated);
      return;
    }
    load::Bulk bulk;
    bulk.mutable_data()->resize(16 << 10);
    for (const AnyRef& sink : flood.sinks) {
      if (sink.Tell(bulk)) flood.bytes_sent += bulk.data().size();
    }
    Self().Tell(std::move(flood));
  }

 private:
  Node& node_;
};

class Sink : public Actor {
 public:
  using Accepts = Messages<load::Bulk>;

  void On(const load::Bulk&) {}
};

}  // namespace

void AddStressTypes(Types& types) {
  types.Add<Stressor>("test.Stressor").Add<Sink>("test.Sink");
}

}  // namespace troupe::test
