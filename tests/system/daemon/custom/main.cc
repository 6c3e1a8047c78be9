// A user's daemon, with the code that some keys of a configuration name.
#include <algorithm>
#include <chrono>
#include <thread>

#include "node/demo/demo_types.h"
#include "troupe/node/node.h"
#include "troupe/node/node_main.h"

namespace troupe::test {
namespace {

// Takes `n` milliseconds, and says which routee it is.
class Slow : public Actor {
 public:
  using Accepts = Messages<demo::Compute>;

  demo::Computed On(const demo::Compute& compute) {
    std::this_thread::sleep_for(std::chrono::milliseconds(compute.n()));
    demo::Computed computed;
    computed.set_routee(Self().Path());
    return computed;
  }
};

// Passes each request to its child "workers".
class Master : public Actor {
 public:
  using Accepts = Messages<demo::Compute>;

  void On(const demo::Compute& compute) { Forward(workers_, compute); }

 private:
  const AnyRef workers_ = Spawn<Slow>("workers");
};

// Watches the URI in a Ping, and counts the actors that have ended.
class Watcher : public Actor {
 public:
  using Accepts = Messages<demo::Ping, demo::Get, Terminated>;

  explicit Watcher(Node& node) : node_(node) {}

  // The watch has arrived by the time that the echo answers.
  void On(const demo::Ping& ping) {
    const AnyRef echo = node_.system().FromUri(ping.text());
    Watch(echo);
    Forward(echo, ping);
  }
  demo::Count On(const demo::Get&) { return ended_; }
  void On(const Terminated&) { ended_.set_value(ended_.value() + 1); }

 private:
  Node& node_;
  demo::Count ended_;
};

void AllOnTheYoungest(const Allocation& allocation) {
  std::ranges::fill(allocation.homes, allocation.nodes.size() - 1);
}

uint64_t Length(std::string_view id) { return id.size(); }

}  // namespace
}  // namespace troupe::test

int main(int argc, char** argv) {
  namespace test = troupe::test;
  return troupe::NodeMain(
      argc, argv,
      troupe::demo::DemoTypes()
          .Add<test::Slow>("test.Slow")
          .Add<test::Master>("test.Master")
          .Add<test::Watcher>("test.Watcher")
          .AddAllocation("test.Youngest", test::AllOnTheYoungest)
          .AddShardFunction("test.Length", test::Length));
}
