#ifndef TROUPE_CLUSTER_SRC_LINKS_H_
#define TROUPE_CLUSTER_SRC_LINKS_H_

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "cluster/src/context.h"

namespace troupe::membership {

// Carries packets to nodes: knows where they are, probes the links to them, and
// goes through a relay where a link is in doubt.
//
// A request goes both ways while in doubt, and its answer returns the way it
// came. So an answer that arrives directly proves the link in both directions.
class Links {
 public:
  explicit Links(Context& context) : context_(context) {}

  void Send(NodeId node, Packet packet);
  void Send(const Member& member, Packet packet);
  void SendDirectly(const std::string& address, Packet packet);
  void Reply(const Incoming& request, Packet packet);
  // Sends a ping or an ask, and counts the time until it is answered.
  void Request(NodeId node, Packet packet);
  // Passes on another node's packet, which came from `address`.
  void Forward(const std::string& address, Packet packet);
  // The packets that this node has sent to itself.
  std::vector<Packet>& loopback() { return loopback_; }

  void OnPacket(const Incoming& incoming);
  void OnView(uint64_t previous_number);
  void AnswerPing(const Incoming& ping);
  // Once a round: pings one member, and every link in doubt.
  void Probe();
  // Once a round without a lease: pings members in turn, to find who is left.
  void Canvass();

  Instant HeardAt(NodeId node) const;
  // The highest view of this lineage that `node` is known to have stored.
  uint64_t ViewOf(NodeId node) const;
  // For how long requests to `node` have got no answer by any way.
  Duration Unanswered(NodeId node) const;
  std::vector<NodeId> Unreachable() const;
  // Members and voters that canvassing has not raised, oldest first.
  std::vector<Voter> Silent() const;
  // Whether some link works only through a relay.
  bool AnyRelayed() const;
  void ReportBroken(Packet::Ask& ask) const;

 private:
  struct Peer {
    uint64_t incarnation = 0;
    std::string address;
    Instant heard_at = kLongAgo;
    uint64_t view = 0;
  };

  // Kept from a request until a direct answer.
  struct Doubt {
    Instant since;
    Instant unanswered_since = kNever;  // By any way.
    Instant relayed_since = kNever;     // Answers have come through relays.
    std::string relay;                  // The last one that worked.
  };

  void Stamp(Packet& packet) const;
  void Route(NodeId node, const std::string& address, Packet packet);
  void SendThrough(const std::string& relay, NodeId node, Packet packet);
  void Ping(NodeId node);
  void Locate(MemberId id, const std::string& address);
  const std::string* AddressOf(NodeId node) const;
  const std::string* AddressOf(NodeId node, const Member* member) const;
  const std::string* PickRelay(NodeId target, const Doubt& doubt);
  bool InDoubt(NodeId node) const;

  Context& context_;
  std::map<NodeId, Peer> peers_;
  std::map<NodeId, Doubt> doubts_;
  std::vector<Packet> loopback_;
  size_t next_canvassed_ = 0;
  Instant next_sweep_ = kLongAgo;
};

}  // namespace troupe::membership

#endif  // TROUPE_CLUSTER_SRC_LINKS_H_
