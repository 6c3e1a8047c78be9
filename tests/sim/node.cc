#include "tests/sim/node.h"

#include <algorithm>
#include <any>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"

namespace troupe::sim {

using namespace std::chrono_literals;

Node::Node(World& world, int index)
    : world_(world),
      index_(index),
      address_(World::AddressOf(index)),
      next_address_(address_) {
  for (int i = 0; i < world.options_.seeds; ++i) {
    options.seeds.push_back(World::AddressOf(i));
  }
}

Node::~Node() { process_.reset(); }

void Node::Start() {
  if (running()) return;
  address_ = next_address_;
  Trace("starts");
  world_.listening_[address_] = index_;
  // The machine may have been rebooted, and its clock with it.
  clock_base_ = Instant(world_.random().Between(0s, 100'000s));
  clock_set_at_ = world_.now();
  membership::Config config{address_, options, world_.options_.lease_wait};
  notifier_.emplace([this](MemberId id) {
    After({}, [this, id] {
      machine_->HandedOver(id);
      Step();
    });
  });
  notifier_->Add(this);
  if (Plugin* plugin = world_.options_.plugin) {
    process_ = plugin->Start(*this, config.options);
    notifier_->Add(process_.get());
  }
  machine_ = std::make_unique<membership::Membership>(
      std::move(config), disk_, world_.random().Next(), Now());
  Step();
}

void Node::Crash() {
  if (!running()) return;
  end_ = machine_->phase();
  last_reason_ = machine_->Describe();
  Trace(IsFinal(end_) ? "exits" : "crashes");
  process_.reset();
  machine_.reset();
  ++run_;
  world_.listening_.erase(address_);
  world_.history_.OnLeaseEnd(member_);
  lease_until_ = Instant::min();
  wake_at_ = kForever;
  paused_until_ = {};
  backlog_.clear();
  leaving_ = false;
  writes_to_crash_ = 0;
}

void Node::Pause(Duration duration) {
  if (!running() || paused()) return;
  if (tracing()) Trace("pauses for " + FormatDuration(duration));
  paused_until_ = world_.now() + duration;
  world_.After(duration, [this, run = run_] {
    if (run != run_) return;
    for (Event& event : std::exchange(backlog_, {})) {
      if (run == run_) Handle(event);
    }
  });
}

void Node::Leave() {
  if (!running()) return;
  leaving_ = true;
  After({}, [this] {
    Trace("is told to leave");
    machine_->Leave();
    Step();
  });
}

absl::Status Node::Order(membership::Packet::Order::Kind kind,
                         const std::vector<std::string>& addresses) {
  absl::Status status = machine_->Order(kind, addresses, Now() + 10s, Now());
  Step();
  return status;
}

void Node::SetSeeds(const std::vector<std::string>& addresses) {
  machine_->SetSeeds(addresses);
  Step();
}

void Node::Redeclare(const Facts& facts, const Facts& terms) {
  machine_->Redeclare(facts, terms);
  Step();
}

void Node::Inject(const std::string& from, const membership::Packet& packet) {
  machine_->Receive(from, packet, Now());
  Step();
}

void Node::SetClockRate(int per_mille) {
  clock_base_ = Now();
  clock_set_at_ = world_.now();
  clock_rate_ = per_mille;
  if (lease_until_ != Instant::min()) OnLease(lease_until_);
}

std::string Node::reason() const {
  return running() ? machine_->Describe() : last_reason_;
}

Instant Node::Now() const {
  return clock_base_ + (world_.now() - clock_set_at_) * clock_rate_ / 1000;
}

Duration Node::TrueTime(Instant time) const {
  const Duration ahead = time - clock_base_;
  return std::max(
      world_.now(),
      clock_set_at_ + (ahead * 1000 + Duration(clock_rate_ - 1)) / clock_rate_);
}

uint64_t Node::Random(uint64_t bound) { return world_.random().Next() % bound; }

World::Event& Node::Schedule(Event::Kind kind, int node, Duration at) {
  Event& event = world_.Schedule(at);
  event.kind = kind;
  event.node = node;
  event.run = run_;
  event.from = address_;
  return event;
}

void Node::Send(Lane lane, std::string_view address, std::any message) {
  const int to = world_.Locate(std::string(address));
  if (to < 0) return;
  Network& network = world_.network();
  const bool data = lane == Lane::kData;
  for (int left = data ? !network.IsCut(index_, to)
                       : network.Copies(index_, to);
       left > 0; --left) {
    Event& event = Schedule(Event::Kind::kMessage, to,
                            data ? network.DataArrival(index_, to, world_.now())
                                 : world_.now() + network.ControlDelay());
    event.lane = lane;
    if (left > 1) {
      event.message = message;
    } else {
      event.message.swap(message);
    }
  }
}

void Node::Transmit(membership::Outgoing& outgoing) {
  const int to = world_.Locate(outgoing.address);
  if (world_.tap) world_.tap(index_, to, outgoing.packet);
  if (to < 0) return;
  Network& network = world_.network();
  for (int left = network.Copies(index_, to); left > 0; --left) {
    Event& event = Schedule(Event::Kind::kPacket, to,
                            world_.now() + network.ControlDelay());
    if (left > 1) {
      event.packet = outgoing.packet;
    } else {
      event.packet.Swap(&outgoing.packet);
    }
  }
}

void Node::After(Duration delay, std::function<void()> callback) {
  Schedule(Event::Kind::kTimer, index_, TrueTime(Now() + delay)).action =
      std::move(callback);
}

void Node::Fail(std::string_view why) {
  world_.Fail(absl::StrCat(address_, ": ", std::string(why)));
}

void Node::OnView(const std::shared_ptr<const View>& view, MemberId self) {
  member_ = self;
  lineage_ = view->lineage;
}

void Node::OnLease(Instant until) {
  lease_until_ = until;
  if (until == Instant::min()) {
    world_.history_.OnLeaseEnd(member_);
  } else {
    world_.Check(world_.history_.OnLease(lineage_, member_, TrueTime(until),
                                         world_.now()));
  }
}

void Node::Handle(Event& event) {
  const bool own =
      event.kind == Event::Kind::kWake || event.kind == Event::Kind::kTimer;
  if (!running() || (own && event.run != run_)) return;
  if (paused() || !backlog_.empty()) {
    backlog_.push_back(std::move(event));
  } else if (event.kind == Event::Kind::kPacket) {
    machine_->Receive(event.from, std::move(event.packet), Now());
    Step();
  } else if (event.kind == Event::Kind::kMessage) {
    process_->Receive(event.lane, event.from, event.message);
  } else if (event.kind == Event::Kind::kTimer) {
    event.action();
  } else if (wake_at_ <= world_.now()) {
    wake_at_ = kForever;
    Step();
  }
}

void Node::Step() {
  membership::Effects& effects = machine_->Advance(Now());
  if (effects.store) {
    const bool new_view = machine_->durable().view != disk_.view;
    disk_ = machine_->durable();
    // A node that withdraws its lease in this step never uses it again.
    if (disk_.self != member_) world_.history_.OnLeaseEnd(member_);
    if (new_view && disk_.view->number != 0) {
      if (tracing()) Trace(sim::Describe(*disk_.view));
      if (machine_->released()) world_.history_.OnLeaseEnd(member_);
      world_.Check(world_.history_.OnView(disk_.view, world_.now()));
    }
    if (writes_to_crash_ > 0 && --writes_to_crash_ == 0) return Crash();
  }
  notifier_->Publish(*machine_, machine_->lease_until());
  for (membership::Outgoing& outgoing : effects.send) Transmit(outgoing);

  if (tracing()) {
    std::string reason =
        absl::StrCat(std::string(ToString(phase())), " ", machine_->Describe());
    if (reason != last_reason_) Trace(last_reason_ = std::move(reason));
  }
  if (machine_->wake() == membership::kNever) {
    if (IsFinal(machine_->phase())) Crash();
  } else if (const Duration at = TrueTime(machine_->wake()); at < wake_at_) {
    wake_at_ = at;
    Schedule(Event::Kind::kWake, index_, at);
  }
}

}  // namespace troupe::sim
