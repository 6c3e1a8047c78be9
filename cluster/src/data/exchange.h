#ifndef TROUPE_CLUSTER_SRC_DATA_EXCHANGE_H_
#define TROUPE_CLUSTER_SRC_DATA_EXCHANGE_H_

#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "cluster/src/data/database.h"
#include "cluster/src/data/history.h"
#include "cluster/src/timing.h"
#include "troupe/cluster/view.h"
#include "troupe/v1/replication.pb.h"

namespace troupe::data {

using Packet = v1::DataPacket;

struct Outgoing {
  std::string address;
  Packet packet;
};

// What a node knows of another member's replica.
struct Peer {
  // Something that the peer has and this node has yet to get.
  struct Lack {
    Versions versions;
    Instant pull_at;
    // From the digest that told of it, if one did.
    uint64_t stamp = 0;
    uint64_t answers = 0;
    bool caught_up = false;
  };

  MemberId id;
  std::string address;
  bool reachable = true;
  ReplicaId replica = 0;   // The one as which it last said it writes.
  uint64_t confirmed = 0;  // It has all that this node had at this stamp.
  uint64_t answered = 0;   // This node has all that it had at this query.
  uint64_t vouched = 0;    // The same, and it had caught up by then.
  std::deque<Lack> lacks;
  Packet::Piece arriving;  // The pieces so far, joined.
};

// Brings the replicas of a view's members together.
//
// A node pushes each batch of its own updates to every peer. Until a peer has
// confirmed a node's versions, the node repeats a digest of those that changed.
// A peer that finds something missing pulls it, from whichever node has it. So
// a cluster at rest sends nothing.
class Exchange {
 public:
  Exchange(Database& database, size_t history_capacity, size_t piece_bytes)
      : database_(database),
        history_(history_capacity),
        piece_bytes_(piece_bytes) {}

  // An empty view ends an incarnation.
  void OnView(const View& view, MemberId self);
  void OnUnreachable(const std::vector<MemberId>& members);
  void Receive(Packet packet, Instant now);

  // Ends the current batch of local changes, and pushes it.
  void Push();
  // Asks the peers that are behind `stamp` to confirm it, and those behind
  // `query` to answer it.
  void Urge(uint64_t stamp, uint64_t query);
  // Repairs what is overdue. Returns whether anything is still unsettled.
  bool Repair(Instant now);

  // One that covers every local change so far.
  uint64_t stamp() const { return history_.stamp() + database_.has_unsent(); }
  const std::map<MemberId, Peer>& peers() const { return peers_; }
  std::vector<Outgoing> TakeOutgoing() { return std::exchange(outgoing_, {}); }

  // Whether this node has fetched what the others had when it joined.
  bool caught_up = false;

 private:
  Packet& To(const Peer& peer);
  std::vector<Packet::Piece> Cut(const std::vector<Step>& steps,
                                 const std::vector<DotRange>& ranges);
  void SendDigest(const Peer& peer, uint64_t answers);
  void AnswerPull(const Peer& peer, const Packet::Pull& pull);
  void OnPiece(Peer& peer, Packet::Piece& piece, Instant now);
  void Apply(Peer& peer, const Packet::Piece& whole, Instant now);
  void AddLack(Peer& peer, Peer::Lack lack);
  void Settle(Peer& peer);
  void Pull(Instant now);
  void Remind(Instant now);

  Database& database_;
  History history_;
  const size_t piece_bytes_;
  MemberId self_;
  std::map<MemberId, Peer> peers_;
  std::vector<Outgoing> outgoing_;
  uint64_t transfers_ = 0;

  // One pull at a time, so that a joiner is sent the whole state only once.
  MemberId pulling_from_;
  Instant pull_ends_ = membership::kLongAgo;
  int failed_pulls_ = 0;

  MemberId reminded_;
  Instant next_reminder_ = membership::kLongAgo;
};

}  // namespace troupe::data

#endif  // TROUPE_CLUSTER_SRC_DATA_EXCHANGE_H_
