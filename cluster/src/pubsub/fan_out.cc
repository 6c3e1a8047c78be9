#include "cluster/src/pubsub/fan_out.h"

#include <algorithm>
#include <utility>

#include "troupe/core/system.h"

namespace troupe::pubsub {
namespace {

// A batch is what one subscriber gets in a row, and a turn what is copied
// before subscribers run.
constexpr size_t kBatchMessages = 64;
constexpr size_t kTurnBytes = 64 << 10;
// What a small copy takes, with what it owns.
constexpr size_t kLeastBytes = 128;

constexpr size_t kMaxBytes = 64 << 20;
// Publishers are slowed once either of these waits.
constexpr size_t kLoadBytes = kMaxBytes / 64;
constexpr size_t kLoadCopies = 1 << 17;

size_t Footprint(size_t weight) { return std::max(weight, kLeastBytes); }

// Most messages have no sender or context to pass on.
Message CopyOf(const Message& message) {
  const internal::Envelope* envelope = message.envelope();
  return envelope->sender == nullptr ? Message(message.type().copy(envelope))
                                     : message.Copy();
}

}  // namespace

FanOut::FanOut(const ActorSystem& system) : system_(system.Share()) {}

Receipt FanOut::Add(std::shared_ptr<Audience> audience, Message message,
                    size_t weight, std::string_view path) {
  const uint16_t asked = audience->delay_us.load(std::memory_order_relaxed);
  Receipt receipt = Receipt::Refused();
  bool post = false;
  {
    Lock lock(mutex_);
    if (bytes_ < kMaxBytes) {
      receipt = Receipt::Congested(
          std::max(bytes_ / kLoadBytes, copies_ / kLoadCopies));
      bytes_ += Footprint(weight);
      copies_ += audience->members.size();
      jobs_.push_back(
          {std::move(audience), std::exchange(message, {}), weight});
      post = posted_ == nullptr;
      if (post) posted_ = shared_from_this();
      busy_.store(true, std::memory_order_relaxed);
    }
  }
  if (!receipt.accepted) {
    return system_->ReportDeadLetter(
        std::move(message), path, DeadLetterReason::kOverflow,
        "too much waits to be copied for subscribers");
  }
  if (post) system_->Post(this);
  receipt.delay_us = std::max(receipt.delay_us, asked);
  return receipt;
}

void FanOut::Run() {
  for (size_t copied = 0; copied < kTurnBytes || closed_;) {
    if (batch_.empty() && !TakeBatch()) return;
    for (const Job& job : batch_) copied += Footprint(job.weight);
    ServeMember();
  }
  system_->Post(this);
}

bool FanOut::TakeBatch() {
  std::shared_ptr<FanOut> self;
  Lock lock(mutex_);
  for (size_t bytes = 0;
       !jobs_.empty() && batch_.size() < kBatchMessages && bytes < kTurnBytes &&
       (batch_.empty() || jobs_.front().audience == batch_.front().audience);
       jobs_.pop_front()) {
    const Job& job = batch_.emplace_back(std::move(jobs_.front()));
    bytes += Footprint(job.weight);
    bytes_ -= Footprint(job.weight);
    copies_ -= job.audience->members.size();
  }
  if (!batch_.empty()) return true;
  busy_.store(false, std::memory_order_release);
  self.swap(posted_);
  return false;
}

// The last member gets the messages themselves.
void FanOut::ServeMember() {
  Audience& audience = *batch_.front().audience;
  const size_t members = audience.members.size();
  Subscriber& member = *audience.members[next_member_];
  const bool last = ++next_member_ == members;
  for (Job& job : batch_) {
    const Receipt receipt =
        member.Offer(last ? std::move(job.message) : CopyOf(job.message),
                     job.weight, members);
    delay_us_ = std::max(delay_us_, receipt.delay_us);
  }
  if (!last) return;
  audience.delay_us.store(std::exchange(delay_us_, 0),
                          std::memory_order_relaxed);
  next_member_ = 0;
  batch_.clear();
}

}  // namespace troupe::pubsub
