// What the parts of one node's membership machine share.
#ifndef TROUPE_CLUSTER_SRC_CONTEXT_H_
#define TROUPE_CLUSTER_SRC_CONTEXT_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <random>
#include <string>
#include <vector>

#include "cluster/src/timing.h"
#include "troupe/cluster/options.h"
#include "troupe/cluster/view.h"
#include "troupe/core/time.h"
#include "troupe/v1/cluster.pb.h"

namespace troupe::membership {

using Packet = v1::ClusterPacket;

struct Config {
  std::string address;
  ClusterOptions options;
  // Only the simulator turns it off, to show that its checks can fail.
  bool lease_wait = true;
};

// What must survive a crash. See v1::StoredMembership.
struct Durable {
  MemberId self;
  std::shared_ptr<const View> view = std::make_shared<const View>();
  bool holding = false;
  v1::ClusterVote vote;
};

struct Outgoing {
  std::string address;
  Packet packet;
};

// To be carried out in order: store, tell the listeners, send.
struct Effects {
  bool store = false;  // Durable has changed.
  std::vector<Outgoing> send;
};

// A packet and the way it came.
struct Incoming {
  const Packet& packet;
  const std::string& address;  // The sender's.
  const std::string* relay;    // Null if it came directly.
};

struct Context {
  const View& view() const { return *durable.view; }
  MemberId self() const { return durable.self; }
  NodeId node() const { return durable.self.node; }
  bool holding() const { return durable.holding; }
  bool leased() const { return now < lease_until; }
  Duration drop_after() const { return config.options.drop_after; }
  size_t majority() const { return view().voters.size() / 2 + 1; }

  // Whether the sender holds a view of this node's lineage.
  bool IsKin(const Packet& packet) const {
    return holding() && packet.holding() && packet.lineage() == view().lineage;
  }

  // Whether `time` has come. If not, the machine is woken when it does.
  bool Reached(Instant time) {
    if (now < time) wake = std::min(wake, time);
    return now >= time;
  }

  // True at most once in each `period`, for which `next` keeps the time.
  bool Every(Duration period, Instant& next) {
    if (!Reached(next)) return false;
    next = now + period;
    Reached(next);
    return true;
  }

  uint64_t RandomBelow(uint64_t bound) { return random() % bound; }
  uint64_t RandomId() { return random() | 1; }

  Config config;
  Durable durable;
  std::mt19937_64 random;
  Instant now;
  Instant wake = kLongAgo;  // When the machine next has to think.
  Instant lease_until = Instant::min();
  bool member = false;  // The view holds this incarnation.
  bool voter = false;
  std::vector<Voter> better_voters;  // BetterVoters() of the view.
  Effects effects;
};

}  // namespace troupe::membership

#endif  // TROUPE_CLUSTER_SRC_CONTEXT_H_
