#ifndef TROUPE_CORE_SRC_ROUTER_H_
#define TROUPE_CORE_SRC_ROUTER_H_

#include <atomic>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "core/src/node_roster.h"
#include "core/src/published.h"
#include "core/src/routee_table.h"
#include "core/src/shared_mailbox.h"
#include "troupe/core/props.h"
#include "troupe/core/router.h"

namespace troupe::internal {

class Cell;

// What makes a cell a router. The cell owns it, so it outlasts restarts and
// every sender.
//
// Senders route their own messages (router.cc), from a table that the cell's
// actor keeps (router_actor.cc). A change of the table waits for the senders
// that use the old one, so a routee that is told to stop after its removal has
// by then got all its mail.
class Router {
 public:
  // `props` have checked router options.
  explicit Router(const Props& props);

  // What the cell itself runs.
  Props ActorProps();

  // Makes the first routees, before the cell's first turn. Senders wait for it.
  absl::Status Start(Cell& cell);

  // Any thread may call these two.
  Receipt Route(Envelope* envelope);
  void RequestReview();

  // Takes on the size, the resizer's bounds or the cluster limits of `options`.
  // For the cell's turn.
  void Refit(const RouterOptions& options);

  // Lets go of the routees, in the cell's last turn.
  void Close();

 private:
  class Manager;

  // For the router's own actor.
  struct Review {};  // Resize, resolve paths and publish.
  struct Drain {
    static constexpr bool kQuietDeadLetter = true;
  };

  enum class State : uint8_t { kStarting, kOpen, kClosed };

  // router.cc
  uint32_t TurnOf(uint64_t reading) const {
    return reading - skipped_turns_.load(std::memory_order_relaxed);
  }
  Receipt RouteAny(Envelope* envelope);
  Receipt Choose(Message message, const std::string* key);
  Receipt ChooseFrom(const RouteeTable& table, uint32_t turn,
                     Envelope* envelope, const std::string* key);
  Receipt SendTo(const Routee& routee, Message message);
  Receipt SendByKey(const RouteeTable& table, Message message,
                    const std::string* key);
  Receipt SendToEach(Message message);
  Receipt Unroutable(Message message);

  // router_actor.cc, for the cell's turn.
  absl::Status Grow(int count, const std::string& node);
  void Shrink(int count);
  absl::Status SpawnRoutee(const std::string& node);
  // Says whether any has changed.
  bool ResolvePaths();
  Routee AtPath(const std::string& path) const;
  void RemoveIf(absl::FunctionRef<bool(const Routee&)> removed);
  void Publish();
  void Resize();
  void ResizeTo(int wanted);

  // router_cluster.cc, for the cell's turn.
  absl::Status FollowNodes();
  void PlaceGroup(const std::vector<RouterNode>& nodes);
  absl::Status PlacePool(const std::vector<RouterNode>& nodes);

  const RouterOptions options_;
  const Props routee_props_;
  const MailboxOptions shared_options_;
  const bool plain_round_robin_ =
      options_.strategy == Routing::kRoundRobin && !options_.resizer;
  Cell* cell_ = nullptr;
  std::optional<SharedMailbox> shared_;

  std::atomic<State> state_ = State::kStarting;
  std::atomic<bool> review_requested_ = false;
  // Whether mail was waiting before the message that asked for a resize. The
  // review may find that one itself waiting, which shows no pressure.
  std::atomic<bool> met_backlog_ = false;
  // Readings that were not a routee's turn.
  std::atomic<uint32_t> skipped_turns_ = 0;

  // For the cell's turn.
  std::vector<Routee> routees_;
  ClusterRouting limits_ = options_.cluster.value_or(ClusterRouting());
  NodeRoster::Nodes placed_on_;
  std::optional<Resizer> resizer_ = options_.resizer;  // With its live bounds.
  size_t living_children_ = 0;
  size_t next_node_ = 0;
  bool unpublished_ = false;
  bool draining_ = false;

  Published<RouteeTable> table_;
};

}  // namespace troupe::internal

#endif  // TROUPE_CORE_SRC_ROUTER_H_
