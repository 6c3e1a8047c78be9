#include "cluster/src/pubsub/subscriber.h"

#include <algorithm>
#include <chrono>

#include "absl/strings/str_cat.h"
#include "troupe/core/system.h"

namespace troupe::pubsub {
namespace {

// The backlog is known to this part of its limit.
constexpr size_t kMarksPerLimit = 256;
// Publishers are slowed from this part of the limit.
constexpr size_t kLoadsPerLimit = 64;
constexpr size_t kLongestDelayUs = 1000;
// A subscriber that asks for this delay for this long is left behind.
constexpr size_t kHeavyDelayUs = 100;
constexpr std::chrono::seconds kPatience(1);

}  // namespace

Receipt Subscriber::OfferAfterReview(Message message, size_t weight,
                                     size_t fan_out) {
  const int delay_us = Review(fan_out);
  if (delay_us < 0) {
    return ref_.recipient()->System()->ReportDeadLetter(
        std::move(message), ref_.Path(), DeadLetterReason::kOverflow,
        absl::StrCat("the subscriber's backlog is at its limit of ",
                     max_backlog_.load(), " bytes"));
  }
  return {.accepted = Deliver(std::move(message), weight),
          .delay_us = static_cast<uint16_t>(delay_us)};
}

int Subscriber::Review(size_t fan_out) {
  const size_t limit = max_backlog_.load(kRelaxed);
  const size_t step = limit / kMarksPerLimit + 1;
  const size_t depth = ref_.recipient()->Depth();
  Lock lock(lock_);
  // A racing sender may have set the counts back.
  const Mark now{std::max(count_.load(kRelaxed), marks_.back().count),
                 std::max(bytes_.load(kRelaxed), marks_.back().bytes)};
  if (depth == 0 || now.bytes >= marks_.back().bytes + step)
    marks_.push_back(now);
  const auto waiting = std::find_if(
      marks_.begin() + 1, marks_.end(),
      [&](const Mark& mark) { return mark.count + depth > now.count; });
  marks_.erase(marks_.begin(), waiting - 1);
  const size_t backlog = now.bytes - marks_.front().bytes;

  const size_t load = backlog / (limit / kLoadsPerLimit + 1);
  review_at_.store(load > 0 || backlog >= limit ? 0 : now.bytes + step,
                   kRelaxed);
  if (backlog >= limit && depth > 0) return -1;
  const size_t delay_us = std::min(load * load * fan_out, kLongestDelayUs);
  if (load == 0) behind_since_ = Instant::max();
  if (load == 0 || behind_since_ == Instant::min()) return 0;
  if (delay_us < kHeavyDelayUs) {
    behind_since_ = Instant::max();
  } else if (const Instant time = BootTime();
             time - kPatience > behind_since_) {
    behind_since_ = Instant::min();  // Until it has caught up.
  } else {
    behind_since_ = std::min(behind_since_, time);
  }
  return static_cast<int>(delay_us);
}

}  // namespace troupe::pubsub
