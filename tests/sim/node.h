#ifndef TROUPE_TESTS_SIM_NODE_H_
#define TROUPE_TESTS_SIM_NODE_H_

#include <any>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "cluster/src/membership.h"
#include "cluster/src/notifier.h"
#include "tests/sim/plugin.h"
#include "tests/sim/world.h"

namespace troupe::sim {

struct World::Event {
  enum class Kind { kAction, kWake, kTimer, kPacket, kMessage };

  Kind kind = Kind::kAction;
  int node = -1;
  uint64_t run = 0;  // The process that a wake or a timer belongs to.
  std::function<void()> action;
  std::string from;
  membership::Packet packet;
  Lane lane = Lane::kControl;
  std::any message;
};

// One simulated machine: a data directory, a clock, and at times a process.
class Node final : public Environment, private ClusterListener {
 public:
  Node(World& world, int index);
  ~Node() override;

  // These two take effect at the next Start().
  ClusterOptions options;
  void MoveTo(std::string address) { next_address_ = std::move(address); }

  void Start();
  void Crash();
  // Crashes just after the `count`th write from now, before anything is sent.
  void CrashAfterWrites(int count) { writes_to_crash_ = count; }
  // Empties the data directory of a stopped node.
  void Wipe() { disk_ = {}; }
  void Pause(Duration duration);
  // The process exits by itself once it has left.
  void Leave();
  absl::Status Order(membership::Packet::Order::Kind kind,
                     const std::vector<std::string>& addresses);
  void SetSeeds(const std::vector<std::string>& addresses);
  void Redeclare(const Facts& facts, const Facts& terms);
  // Hands the process a packet, as if the network had held it until now.
  void Inject(const std::string& from, const membership::Packet& packet);
  // From 950 to 1050 for a clock within 5% of the true rate.
  void SetClockRate(int per_mille);

  bool running() const { return machine_ != nullptr; }
  bool leaving() const { return running() && leaving_; }
  bool paused() const { return world_.now() < paused_until_; }
  // These last from one process until the next.
  NodePhase phase() const { return running() ? machine_->phase() : end_; }
  std::string reason() const;
  const membership::Durable& disk() const { return disk_; }
  MemberId id() const { return disk_.self; }
  // These are about the running process.
  bool leased() const { return running() && Now() < machine_->lease_until(); }
  const std::vector<MemberId>& unreachable() const {
    return machine_->unreachable();
  }

  const std::string& address() const override { return address_; }
  Instant Now() const override;
  uint64_t Random(uint64_t bound) override;
  void Send(Lane lane, std::string_view address, std::any message) override;
  void After(Duration delay, std::function<void()> callback) override;
  void Fail(std::string_view why) override;
  bool tracing() const override { return world_.tracing(); }
  void Trace(std::string_view text) override { world_.Trace(address_, text); }

 private:
  friend class World;
  using Event = World::Event;

  void OnView(const std::shared_ptr<const View>& view, MemberId self) override;
  void OnLease(Instant until) override;

  void Handle(Event& event);
  void Step();
  void Transmit(membership::Outgoing& outgoing);
  Event& Schedule(Event::Kind kind, int node, Duration at);
  // The true time at which this clock shows `time`.
  Duration TrueTime(Instant time) const;

  World& world_;
  const int index_;
  std::string address_;
  std::string next_address_;
  membership::Durable disk_;
  int writes_to_crash_ = 0;

  // The clock showed `clock_base_` at the true time `clock_set_at_`.
  Instant clock_base_;
  Duration clock_set_at_{};
  int clock_rate_ = 1000;

  uint64_t run_ = 0;
  std::unique_ptr<membership::Membership> machine_;
  std::optional<membership::Notifier> notifier_;
  std::unique_ptr<Process> process_;
  Duration wake_at_ = kForever;
  Duration paused_until_{};
  std::vector<Event> backlog_;
  bool leaving_ = false;
  MemberId member_;
  Lineage lineage_ = 0;
  Instant lease_until_ = Instant::min();
  NodePhase end_ = NodePhase::kJoining;
  std::string last_reason_;
};

}  // namespace troupe::sim

#endif  // TROUPE_TESTS_SIM_NODE_H_
