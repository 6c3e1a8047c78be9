#ifndef TROUPE_SHARDING_SRC_PRODUCER_ACTOR_H_
#define TROUPE_SHARDING_SRC_PRODUCER_ACTOR_H_

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/node_hash_map.h"
#include "sharding/src/table_actor.h"
#include "troupe/sharding/delivery.h"
#include "troupe/v1/delivery.pb.h"

namespace troupe::sharding {

// Numbers its messages, and keeps one batch under way to each target. A batch
// starts at the target's oldest unconfirmed message, so there are no gaps.
class ProducerActor final : public TableActor {
 public:
  struct Resend {
    std::string target;
  };
  using Accepts =
      Messages<v1::Enqueue, v1::AwaitRoom, v1::AwaitConfirmed, Resend, Reopen>;

  explicit ProducerActor(ProducerOptions options);

  using TableActor::On;
  Task<absl::Status> On(v1::Enqueue message);
  Future<Done> On(const v1::AwaitRoom& room);
  Future<Done> On(const v1::AwaitConfirmed&);
  void On(const Resend& resend);

  std::optional<std::string> SaveState() override;
  void RestoreState(std::string_view saved) override;

 private:
  struct Lane {
    std::deque<uint64_t> numbers;  // Unconfirmed.
    bool busy = false;             // Awaiting an answer, or a timer.
    int attempts = 0;              // Since the last progress.
    std::vector<Promise<Done>> awaiting_room;
  };

  bool durable() const { return !options_.queue.empty(); }
  void PreStart() override;
  void OnOpened(Rows rows) override;

  absl::Status CheckRoomFor(const v1::Enqueue& message) const;
  void Keep(uint64_t number, v1::Enqueue message);
  absl::StatusOr<AnyRef> Route(const std::string& target,
                               v1::DeliveryBatch& batch) const;
  void Pump(const std::string& target);
  void OnAnswer(const std::string& target,
                const absl::StatusOr<v1::DeliveryConfirmed>& answer);
  bool Discharge(Lane& lane, uint64_t through);
  // A refusal if too many wait already.
  std::optional<Future<Done>> RefuseToWait();

  const ProducerOptions options_;
  std::string id_;
  uint64_t last_ = 0;
  // Only stored messages are sent, since a lost number would be used again.
  uint64_t stored_ = 0;
  std::map<uint64_t, v1::Enqueue> unconfirmed_;
  size_t bytes_ = 0;
  std::map<std::string, uint64_t> origins_;
  absl::node_hash_map<std::string, Lane> lanes_;  // None is empty.
  std::multimap<uint64_t, Promise<Done>> awaiting_confirmed_;
  size_t awaiting_room_ = 0;
  // Expires with the state that the answers under way belong to.
  std::shared_ptr<bool> epoch_;
};

}  // namespace troupe::sharding

#endif  // TROUPE_SHARDING_SRC_PRODUCER_ACTOR_H_
