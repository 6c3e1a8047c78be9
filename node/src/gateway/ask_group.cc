#include "node/src/gateway/ask_group.h"

#include <algorithm>
#include <chrono>
#include <span>
#include <string>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"

namespace troupe::node {
namespace {

constexpr size_t kMostAsks = 64;

}  // namespace

// The sender that the receiver of one ask sees.
class AskGroup::Caller final : public Asker {
 public:
  Caller(AskGroup& group, Slot& slot)
      : Asker(group.timeout_), group_(&group), slot_(slot) {}

  Receipt Deliver(Message reply) override {
    if (!slot_.ended.exchange(true)) {
      group_->Answer(slot_, internal::Unwrap<Message>(std::move(reply)));
      return Receipt::Accepted();
    }
    // A second error or acknowledgement tells nobody anything.
    if (reply.Is<Failure>() || reply.Is<Done>()) return Receipt::Refused();
    reply.MarkReply();
    return System()->ReportDeadLetter(std::move(reply), Path(),
                                      DeadLetterReason::kNoRecipient,
                                      "the ask has already ended");
  }
  std::string Path() const override { return "/temp/ask"; }
  ActorSystem* System() const override { return group_->system_.get(); }
  bool Finished() const override { return slot_.ended; }

 private:
  const RefPtr<AskGroup> group_;
  Slot& slot_;
};

AskGroup::AskGroup(NodeGateway& gateway, std::shared_ptr<Outlet> outlet,
                   const MessageType& type, Duration timeout, size_t asks)
    : gateway_(gateway),
      system_(gateway.system().Share()),
      type_(type),
      timeout_(timeout),
      start_(std::chrono::steady_clock::now()),
      slots_(std::min(asks, kMostAsks)),
      left_(slots_.size() + 1),
      outlet_(std::move(outlet)) {}

void AskGroup::Ask(uint64_t call, Parcel parcel, std::unique_ptr<Span> span) {
  Slot& slot = slots_[added_++];
  slot.call = call;
  slot.target = std::move(parcel.target);
  slot.span = std::move(span);
  parcel.message.set_sender(AnyRef(MakeRef<Caller>(*this, slot)));
  slot.target.Deliver(std::move(parcel.message));
}

void AskGroup::Seal() {
  // A system that shuts down drops its timers unrun.
  absl::Cleanup dropped = [self = RefPtr(this)] { self->EndAll(false); };
  timer_ = system_->After(
      timeout_, [this, dropped = std::move(dropped)] { EndAll(true); });
  CountDown(slots_.size() - added_ + 1);
}

void AskGroup::Answer(Slot& slot, const absl::StatusOr<Message>& reply) {
  const auto proto = ProtoOf(reply);
  gateway_.meter().End(SendMeter::kAsk, start_, std::move(slot.span),
                       proto.status());
  proto.ok() ? outlet_->Reply(slot.call, **proto)
             : outlet_->Fail(slot.call, proto.status());
  gateway_.Exit();
  CountDown(1);
}

void AskGroup::EndAll(bool expired) {
  if (left_ == 0) return;
  for (Slot& slot : std::span(slots_).first(added_)) {
    if (slot.ended.exchange(true)) continue;
    Answer(slot, expired
                     ? OutcomeUnknown(
                           absl::StatusCode::kDeadlineExceeded,
                           absl::StrCat(slot.target.Path(), " did not answer ",
                                        type_.name(), " within ",
                                        FormatDuration(timeout_)))
                     : OutcomeUnknown(absl::StatusCode::kCancelled,
                                      "the actor system has shut down"));
  }
}

void AskGroup::CountDown(size_t count) {
  if (left_.fetch_sub(count) != count) return;
  // An actor may keep a sender for ever.
  outlet_ = nullptr;
  for (Slot& slot : slots_) slot.target = AnyRef();
  std::exchange(timer_, {}).Cancel();
}

}  // namespace troupe::node
