#ifndef TROUPE_SHARDING_SRC_MARKERS_H_
#define TROUPE_SHARDING_SRC_MARKERS_H_

#include <algorithm>
#include <cstdint>
#include <map>

#include "sharding/src/outbox.h"
#include "sharding/src/roster.h"

namespace troupe::sharding {

// Finds out when all that was sent to a peer has arrived, or never will, by
// sending a marker behind it. One marker serves any number of shards.
class Markers {
 public:
  struct Ticket {
    MemberId peer;
    uint64_t number = 0;
  };

  Markers(const Roster& roster, Outbox& outbox)
      : roster_(roster), outbox_(outbox) {}

  // Covers all that has been sent to `peer` so far.
  Ticket Request(MemberId peer) {
    awaited_[peer].number = ++last_;
    awaited_[peer].retry_at = Instant::min();
    return {peer, last_};
  }

  void OnSeen(MemberId peer, uint64_t number) {
    const auto found = awaited_.find(peer);
    if (found == awaited_.end()) return;
    found->second.seen = std::max(found->second.seen, number);
    if (number >= found->second.number) awaited_.erase(found);
  }

  bool Passed(const Ticket& ticket) const {
    const auto found = awaited_.find(ticket.peer);
    return found == awaited_.end() || found->second.seen >= ticket.number;
  }

  // Sends those that are new or overdue, and forgets peers that have gone.
  void Send(Instant now) {
    std::erase_if(awaited_, [&](const auto& awaited) {
      return roster_.Find(awaited.first) == nullptr;
    });
    for (auto& [peer, marker] : awaited_) {
      if (now < marker.retry_at) continue;
      marker.retry_at = now + kRetryAfter;
      outbox_.To(*roster_.Find(peer)).set_marker(marker.number);
    }
  }

  bool empty() const { return awaited_.empty(); }

 private:
  struct Awaited {
    uint64_t number = 0;
    uint64_t seen = 0;
    Instant retry_at;
  };

  const Roster& roster_;
  Outbox& outbox_;
  uint64_t last_ = 0;
  std::map<MemberId, Awaited> awaited_;
};

}  // namespace troupe::sharding

#endif  // TROUPE_SHARDING_SRC_MARKERS_H_
