// Two actors, typed references and a graceful stop.
#include <iostream>
#include <utility>

#include "troupe/core/system.h"

struct Add {
  int amount;
};
struct Write {
  int sum;
};

class Writer : public troupe::Actor {
 public:
  using Accepts = troupe::Messages<Write>;
  void On(const Write& write) { std::cout << write.sum << '\n'; }
};

class Accumulator : public troupe::Actor {
 public:
  using Accepts = troupe::Messages<Add>;

  explicit Accumulator(troupe::Ref<Writer> writer)
      : writer_(std::move(writer)) {}

  void On(const Add& add) {
    sum_ += add.amount;
    if (sum_ >= 100) writer_.Tell(Write{std::exchange(sum_, 0)});
  }

 private:
  const troupe::Ref<Writer> writer_;
  int sum_ = 0;
};

int main() {
  troupe::ActorSystem system;
  const auto writer = system.Spawn<Writer>("writer");
  const auto accumulator = system.Spawn<Accumulator>("accumulator", writer);
  for (int amount = 0; amount <= 570; amount += 30) {
    accumulator.Tell(Add{amount});
  }

  // Each finishes its mailbox first, so the order matters.
  if (!accumulator.StopGracefully().Wait().ok()) return 1;
  if (!writer.StopGracefully().Wait().ok()) return 1;
  std::cout << "both have stopped\n";
}
