#include "node/demo/demo_types.h"

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "troupe/node/node.h"
#include "troupe/persistence/event_sourced.h"
#include "troupe/sharding/entity.h"

namespace troupe::demo {
namespace {

class Echo : public Actor {
 public:
  using Accepts = Messages<Ping>;

  explicit Echo(Node& node) : node_(node) {}

  Pong On(Ping ping) {
    Pong pong;
    pong.set_text(std::move(*ping.mutable_text()));
    pong.set_node(node_.address());
    return pong;
  }

 private:
  Node& node_;
};

class Counter : public CarriedEntity<Count> {
 public:
  using Accepts = Messages<Add, Get>;
  using Settings = CounterSettings;

  Counter(Node& node, const Settings& settings) : node_(node) {
    state().set_value(settings.start());
  }

  absl::StatusOr<Count> On(const Add& add) {
    int64_t sum;
    if (__builtin_add_overflow(state().value(), add.amount(), &sum)) {
      return absl::OutOfRangeError(absl::StrCat(
          "adding ", add.amount(), " to ", state().value(), " would overflow"));
    }
    state().set_value(sum);
    return On(Get());
  }

  Count On(const Get&) {
    Count count = state();
    count.set_node(node_.address());
    return count;
  }

 private:
  Node& node_;
};

class Account : public EventSourced<Account, Balance> {
 public:
  using Accepts = Messages<Deposit, Withdraw, GetBalance>;

  explicit Account(Node& node) : node_(node) {}

  Task<absl::StatusOr<Balance>> On(const Deposit& deposit) {
    if (deposit.amount() <= 0) co_return NotPositive(deposit.amount());
    if (deposit.amount() > INT64_MAX - state().amount()) {
      co_return absl::OutOfRangeError("the balance would overflow");
    }
    Deposited event;
    event.set_amount(deposit.amount());
    co_await Persist(event);
    co_return On(GetBalance());
  }

  Task<absl::StatusOr<Balance>> On(const Withdraw& withdraw) {
    if (withdraw.amount() <= 0) co_return NotPositive(withdraw.amount());
    if (withdraw.amount() > state().amount()) {
      co_return absl::FailedPreconditionError(
          absl::StrCat("insufficient funds: the balance is ", state().amount(),
                       ", which does not cover ", withdraw.amount()));
    }
    Withdrawn event;
    event.set_amount(withdraw.amount());
    co_await Persist(event);
    co_return On(GetBalance());
  }

  Balance On(const GetBalance&) {
    Balance balance = state();
    balance.set_node(node_.address());
    return balance;
  }

  static void Apply(Balance& state, const Deposited& event) {
    state.set_amount(state.amount() + event.amount());
  }
  static void Apply(Balance& state, const Withdrawn& event) {
    state.set_amount(state.amount() - event.amount());
  }

  static std::vector<std::string> Tags(const Deposited&) { return {"account"}; }
  static std::vector<std::string> Tags(const Withdrawn&) {
    return {"account", "withdrawal"};
  }

 private:
  static absl::Status NotPositive(int64_t amount) {
    return absl::InvalidArgumentError(
        absl::StrCat("the amount must be above zero, not ", amount));
  }

  Node& node_;
};

class Fibonacci : public Actor {
 public:
  using Accepts = Messages<Compute>;

  explicit Fibonacci(Node& node) : node_(node) {}

  absl::StatusOr<Computed> On(const Compute& compute) {
    constexpr int kLastThatFits = 92;
    if (compute.n() < 0 || compute.n() > kLastThatFits) {
      return absl::InvalidArgumentError(absl::StrCat(
          "n must be from 0 to ", kLastThatFits, ", not ", compute.n()));
    }
    int64_t value = 0;
    int64_t previous = 1;
    for (int i = 0; i < compute.n(); ++i) {
      previous = std::exchange(value, value + previous);
    }
    const std::string path = Self().Path();
    Computed computed;
    computed.set_value(value);
    computed.set_routee(path.substr(path.rfind('/') + 1));
    computed.set_node(node_.address());
    return computed;
  }

 private:
  Node& node_;
};

int SmallestFirst(const Message& message) {
  const Compute* compute = message.As<Compute>();
  return compute != nullptr ? compute->n() : 0;
}

}  // namespace

Types DemoTypes() {
  return Types()
      .Add<Echo>("troupe.demo.Echo")
      .Add<Counter>("troupe.demo.Counter")
      .Add<Account>("troupe.demo.Account")
      .Add<Fibonacci>("troupe.demo.Fibonacci")
      .AddPriority("troupe.demo.SmallestFirst", SmallestFirst);
}

}  // namespace troupe::demo
