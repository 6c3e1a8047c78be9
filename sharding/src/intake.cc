#include "sharding/src/intake.h"

#include <atomic>
#include <optional>

#include "google/protobuf/message.h"
#include "troupe/core/context.h"
#include "troupe/persistence/home.h"
#include "troupe/v1/delivery.pb.h"

namespace troupe::sharding {
namespace {

// A mark matters only while its confirmation may not have reached the producer.
constexpr Duration kKeepMarksFor = std::chrono::minutes(10);

// After shutdown, ActorSystem::Post runs its work at once.
constinit thread_local bool posting = false;

void Confirm(const AnyRef& producer, uint64_t through, std::string obstacle) {
  if (!producer) return;
  v1::DeliveryConfirmed confirmed;
  confirmed.set_through(through);
  confirmed.set_obstacle(std::move(obstacle));
  Message reply = Message::Of(std::move(confirmed));
  reply.MarkReply();
  producer.Deliver(std::move(reply));
}

class Desk : public Actor {
 public:
  using Accepts = Messages<v1::DeliveryBatch>;

  void On(v1::DeliveryBatch batch) {
    std::string path = batch.path();
    absl::StatusOr<AnyRef> consumer = System().Resolve(path);
    if (!consumer.ok()) {
      return Confirm(Sender(), 0, std::string(consumer.status().message()));
    }
    Message ask = Message::Of(std::move(batch));
    ask.set_sender(Sender());
    intake_->Take(std::move(ask), std::move(path), *std::move(consumer));
  }

 private:
  const RefPtr<Intake> intake_ = MakeRef<Intake>(System().Share(), "");
};

}  // namespace

// The work on one batch. It has one owner at a time: the pool, and then the
// sender of each message in turn. However it ends, the producer is told.
class Intake::Round final : public Runnable {
 public:
  Round(Intake& intake, Key key, Message batch, AnyRef consumer,
        uint64_t through)
      : intake_(&intake),
        key_(std::move(key)),
        batch_(std::move(*batch.As<v1::DeliveryBatch>())),
        consumer_(std::move(consumer)),
        through_(through) {}

  ~Round() {
    AnyRef producer;
    {
      const Lock lock(intake_->mutex_);
      Mark& mark = intake_->marks_.at(key_);
      mark.busy = false;
      mark.last_use = intake_->system_->Now();
      producer = std::exchange(mark.producer, {});
    }
    Confirm(producer, through_, std::move(obstacle_));
  }

  void Run() override {
    std::unique_ptr<Round> self(this);
    if (!posting) Continue(std::move(self));
  }

 private:
  // Takes the answer on the consumer's own thread, so the mark has moved before
  // that consumer can stop, and its shard with it.
  class Sender final : public Asker {
   public:
    explicit Sender(std::unique_ptr<Round> round)
        : Asker(kKeepMarksFor),
          system_(round->intake_->system_),
          round_(std::move(round)) {}

    Receipt Deliver(Message answer) override {
      if (!answered_.exchange(true)) OnAnswer(std::move(round_), answer);
      return Receipt::Accepted();
    }
    std::string Path() const override { return kDeskPath; }
    ActorSystem* System() const override { return system_.get(); }
    bool Finished() const override { return answered_; }

   private:
    const std::shared_ptr<ActorSystem> system_;
    std::atomic<bool> answered_ = false;
    std::unique_ptr<Round> round_;
  };

  static void Continue(std::unique_ptr<Round> round) {
    const auto& items = round->batch_.items();
    int& index = round->index_;
    while (index < items.size() && items[index].number() <= round->through_) {
      ++index;
    }
    round->obstacle_.clear();
    if (index == items.size()) return;

    const v1::DeliveryBatch::Item& item = items[index];
    const MessageType* type = FindMessageType(item.type());
    Message message = type != nullptr ? Message::New(*type) : Message();
    if (!message || !message.proto()->ParseFromString(item.payload())) {
      round->obstacle_ = "the consumer's node cannot read a " + item.type();
      return;
    }
    message.set_context({.idempotency_key = SequencedKey(round->batch_.stream(),
                                                         item.number())});
    round->obstacle_ = "the consumer took a message, and never answered";
    const AnyRef consumer = round->consumer_;
    message.set_sender(AnyRef(MakeRef<Sender>(std::move(round))));
    consumer.Deliver(std::move(message));
  }

  static void OnAnswer(std::unique_ptr<Round> round, const Message& answer) {
    if (const auto* failure = answer.As<Failure>();
        failure != nullptr &&
        OutcomeOf(failure->status) != Outcome::kAnswered) {
      round->obstacle_ = std::string(failure->status.message());
      return;
    }
    round->through_ = round->batch_.items(round->index_).number();
    {
      const Lock lock(round->intake_->mutex_);
      round->intake_->marks_.at(round->key_).through = round->through_;
    }
    Continue(std::move(round));
  }

  const RefPtr<Intake> intake_;
  const Key key_;
  const v1::DeliveryBatch batch_;
  const AnyRef consumer_;
  uint64_t through_;
  int index_ = 0;
  std::string obstacle_;
};

Intake::Intake(std::shared_ptr<ActorSystem> system, const std::string& saved)
    : system_(std::move(system)), next_prune_(system_->Now() + kKeepMarksFor) {
  v1::DeliveryMarks marks;
  if (!marks.ParseFromString(saved)) return;
  for (const v1::DeliveryMarks::Mark& mark : marks.marks()) {
    marks_[{mark.consumer(), mark.stream()}] = {mark.through(), system_->Now()};
  }
}

void Intake::Take(Message batch, std::string name, AnyRef consumer) {
  const auto& items = batch.As<v1::DeliveryBatch>()->items();
  Key key = {std::move(name), batch.As<v1::DeliveryBatch>()->stream()};
  uint64_t through;
  bool busy;
  {
    const Lock lock(mutex_);
    Prune(system_->Now());
    Mark& mark = marks_[key];
    through = mark.through;
    busy = std::exchange(mark.busy, true);
    // A repeat that finds no progress to report waits for the round's end.
    const bool progress = !items.empty() && items[0].number() <= through;
    mark.producer = busy && progress ? AnyRef() : batch.sender();
    if (busy && !progress) return;
  }
  if (busy) return Confirm(batch.sender(), through, "");
  posting = true;
  system_->Post(new Round(*this, std::move(key), std::move(batch),
                          std::move(consumer), through));
  posting = false;
}

void Intake::Prune(Instant now) {
  if (now < next_prune_) return;
  next_prune_ = now + kKeepMarksFor / 4;
  absl::erase_if(marks_, [&](const auto& entry) {
    return !entry.second.busy && now - entry.second.last_use > kKeepMarksFor;
  });
}

std::string Intake::Save() {
  v1::DeliveryMarks marks;
  const Lock lock(mutex_);
  Prune(system_->Now());
  for (const auto& [key, mark] : marks_) {
    v1::DeliveryMarks::Mark& saved = *marks.add_marks();
    saved.set_consumer(key.first);
    saved.set_stream(key.second);
    saved.set_through(mark.through);
  }
  return marks.SerializeAsString();
}

void StartDesk(ActorSystem& system) {
  system.SpawnSystem(Props::Of<Desk>(), "delivery").IgnoreError();
}

}  // namespace troupe::sharding
