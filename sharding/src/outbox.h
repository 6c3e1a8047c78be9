#ifndef TROUPE_SHARDING_SRC_OUTBOX_H_
#define TROUPE_SHARDING_SRC_OUTBOX_H_

#include <chrono>
#include <deque>
#include <string>

#include "troupe/cluster/view.h"
#include "troupe/core/time.h"
#include "troupe/v1/sharding.pb.h"

namespace troupe::sharding {

// How long a packet goes unanswered before it is sent again.
inline constexpr Duration kRetryAfter = std::chrono::milliseconds(40);

// A region ends a hush by itself after this long, as its coordinator may be
// gone.
inline constexpr Duration kLongestHush = std::chrono::milliseconds(1500);

inline constexpr MemberId kNobody;

inline MemberId FromWire(const v1::ShardingMember& member) {
  return {member.node(), member.incarnation()};
}

inline void ToWire(MemberId id, v1::ShardingMember* member) {
  member->set_node(id.node);
  member->set_incarnation(id.incarnation);
}

struct Outgoing {
  std::string address;
  v1::ShardingPacket packet;

  // Whether it belongs on the data lane, behind the entity messages already
  // sent to that address. The others take the control lane.
  bool follows_data() const {
    return packet.has_marker() || packet.has_parcel_piece();
  }
};

// The packets that one incarnation has yet to send.
struct Outbox {
  // Adds a packet, whose body the caller fills in.
  v1::ShardingPacket& To(const Member& member) {
    v1::ShardingPacket& packet =
        packets.emplace_back(Outgoing{member.address}).packet;
    ToWire(self, packet.mutable_from());
    ToWire(member.id, packet.mutable_to());
    return packet;
  }

  MemberId self;
  std::deque<Outgoing> packets;
};

}  // namespace troupe::sharding

#endif  // TROUPE_SHARDING_SRC_OUTBOX_H_
