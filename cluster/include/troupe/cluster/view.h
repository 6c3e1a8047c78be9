// Who is in the cluster. Plain values, with no thread rules of their own.
#ifndef TROUPE_CLUSTER_VIEW_H_
#define TROUPE_CLUSTER_VIEW_H_

#include <compare>
#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace troupe {

// Random, never zero, and kept in the node's data directory.
using NodeId = uint64_t;

// One stay of a node in the cluster. Once it is out of a view, it is in no
// later one, and it holds no lease.
struct MemberId {
  NodeId node = 0;
  uint64_t incarnation = 0;  // Grows with each start and each rejoin.

  friend auto operator<=>(const MemberId&, const MemberId&) = default;
  template <class H>
  friend H AbslHashValue(H state, const MemberId& id) {
    return H::combine(std::move(state), id.node, id.incarnation);
  }
};

enum class MemberStatus {
  // Admitted, but the cluster is below its minimum size, or has yet to choose
  // the voters that suit its new size.
  kJoining,
  kUp,
  kLeaving,  // Handing its work over. Still holds a lease.
};

// "joining", "up" or "leaving".
std::string_view ToString(MemberStatus status);

using Facts = std::map<std::string, std::string, std::less<>>;

// All but `status`, `facts` and `terms` is fixed for an incarnation.
struct Member {
  MemberId id;
  std::string address;  // HOST:PORT. No two members of a view share one.
  std::vector<std::string> roles;
  std::string zone;
  std::string version;  // Of the user's program.
  // What upper modules publish, such as the entity types that a node hosts.
  Facts facts;
  // Facts on which all members that state them must agree. A joiner that
  // differs is refused with the key and both values, so word them for people:
  // {"shard count of entity type account", "256"}.
  Facts terms;
  MemberStatus status = MemberStatus::kUp;
  uint64_t since = 0;  // The number of the view that admitted it.

  bool HasRole(std::string_view role) const;
  friend bool operator==(const Member&, const Member&) = default;
};

// A node that decides views and grants leases. It keeps its vote through a
// restart or a drop, so for a while it may not be a member.
struct Voter {
  NodeId node = 0;
  std::string address;

  friend bool operator==(const Voter&, const Voter&) = default;
};

// Names one line of views, from a founding until the last member has left.
// Random, and zero for none.
using Lineage = uint64_t;

// One agreed state of the cluster: within a lineage, every node that sees a
// number sees the same view. A node may skip numbers, but never goes back.
struct View {
  Lineage lineage = 0;
  std::vector<Lineage>
      ancestors;  // The latest clusters that this one replaced.
  uint64_t number = 0;
  std::vector<Member> members;  // Oldest first.
  std::vector<Voter> voters;    // None once the cluster has ended.
  uint64_t voters_since = 0;    // The view that chose these voters.
  uint64_t last_removal = 0;    // The latest view that took a member out.
  bool formed = false;          // The minimum member count has been reached.

  // These return null if there is no such member. They take linear time.
  const Member* Find(MemberId id) const;
  const Member* FindNode(NodeId node) const;
  const Member* FindAddress(std::string_view address) const;
  // The oldest member, whatever its status; with a role, the oldest having it.
  const Member* Oldest(std::string_view role = {}) const;

  bool IsVoter(NodeId node) const;
  friend bool operator==(const View&, const View&) = default;
};

}  // namespace troupe

#endif  // TROUPE_CLUSTER_VIEW_H_
