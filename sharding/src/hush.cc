#include "sharding/src/hush.h"

#include <algorithm>
#include <utility>

namespace troupe::sharding {
namespace {

using namespace std::chrono_literals;

constexpr Duration kRollCallEvery = 10ms;
constexpr Duration kLongestEbb = 1s;
constexpr Duration kLongestQuiet = 300ms;
// A move that takes no step for this long is held up by something else.
constexpr Duration kLongestStep = 50ms;
// Entities that keep each other busy never fall quiet. So after an ebb in vain,
// those outside get this long.
constexpr Duration kRest = 4s;

static_assert(kLongestEbb + kLongestQuiet < kLongestHush);

}  // namespace

// The asks that met the gates of earlier moves say nothing of this one.
void Hush::OnFirstMove() { TakeAsks(); }

void Hush::OnStall(Instant now) {
  if (stage_ != kIdle || now < not_before_) return;
  Enter(kAsking, now);
  CallRoll(now);
}

void Hush::Advance(Instant now, bool moving) {
  if (stage_ == kAsking && ledger_.AllHave(version_)) {
    if (TakeAsks() == 0) return Enter(kIdle, now);
    Enter(kEbbing, now);
    CallRoll(now);
    number_ = version_;
    most_asks_ = 0;
    was_moving_ = true;
  } else if (stage_ == kEbbing) {
    Ebb(now, moving);
  } else if (stage_ == kQuiet) {
    if (version_ != ledger_.version) version_at_ = now;
    version_ = ledger_.version;
    if (now - version_at_ < (moving ? kLongestStep + 2 * round_trip_
                                    : kRollCallEvery + round_trip_) &&
        now - entered_at_ < kLongestQuiet) {
      return;
    }
    TakeAsks();
    Enter(kIdle, now);
  }
}

void Hush::Ebb(Instant now, bool moving) {
  if (now - entered_at_ >= kLongestEbb) {
    not_before_ = now + kRest;
    return Enter(kIdle, now);
  }
  if (now - version_at_ < kRollCallEvery || !ledger_.AllHave(version_)) return;
  round_trip_ = now - version_at_;
  const uint64_t asks = TakeAsks();
  most_asks_ = std::max(most_asks_, asks);
  // Entities that wait at a closed gate are silent too. And timers may keep up
  // a trickle.
  const bool gates_were_open = !std::exchange(was_moving_, moving) && !moving;
  if (gates_were_open && asks <= std::max<uint64_t>(most_asks_ / 64, 4)) {
    version_at_ = now;
    Enter(kQuiet, now);
  } else {
    CallRoll(now);
  }
}

void Hush::Enter(Stage stage, Instant now) {
  stage_ = stage;
  entered_at_ = now;
  if (stage == kIdle && std::exchange(number_, 0) != 0) CallRoll(now);
}

void Hush::CallRoll(Instant now) {
  version_ = ledger_.CallRoll();
  version_at_ = now;
}

uint64_t Hush::TakeAsks() {
  uint64_t asks = 0;
  for (const auto& [member, region] : ledger_.regions) {
    asks += region.latest.entity_asks();
  }
  // The sum falls when a member goes.
  return asks - std::min(asks, std::exchange(asks_, asks));
}

}  // namespace troupe::sharding
