#include "core/src/timer_wheel.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace troupe::internal {

bool TimerWheel::Set(Alarm& alarm, Tick tick) {
  Lock lock(lock_);
  if (closed_) return false;
  alarm.wheel = this;
  alarm.tick = std::max(tick, present_);
  alarm.sequence = ++sequence_;
  Link(alarm);
  return true;
}

bool TimerWheel::Cancel(Alarm& alarm) {
  Lock lock(lock_);
  if (alarm.link == nullptr) return false;
  *alarm.link = alarm.next;
  if (alarm.next != nullptr) alarm.next->link = alarm.link;
  alarm.link = nullptr;
  return true;
}

Tick TimerWheel::Advance(Tick now, std::vector<DueAlarm>& due) {
  Lock lock(lock_);
  return AdvanceLocked(now, due);
}

void TimerWheel::Close(std::vector<DueAlarm>& due) {
  Lock lock(lock_);
  closed_ = true;
  AdvanceLocked(kNeverTick, due);
}

void TimerWheel::Link(Alarm& alarm) {
  const auto differing = static_cast<uint64_t>(alarm.tick ^ present_) | 1;
  const int height =
      static_cast<int>(std::bit_width(differing) - 1) / kDigitBits;
  const auto digit = (alarm.tick >> (height * kDigitBits)) % kSlots;
  Level& level = levels_[height];
  level.occupied |= uint64_t{1} << digit;
  alarm.link = &level.slots[digit];
  alarm.next = std::exchange(*alarm.link, &alarm);
  if (alarm.next != nullptr) alarm.next->link = &alarm.next;
}

Tick TimerWheel::AdvanceLocked(Tick now, std::vector<DueAlarm>& due) {
  while (true) {
    // The earliest slot is the first one on the lowest level in use.
    const auto level = std::ranges::find_if(
        levels_, [](const Level& l) { return l.occupied != 0; });
    if (level == levels_.end()) {
      present_ = std::max(present_, now);
      return kNeverTick;
    }
    const int digit = std::countr_zero(level->occupied);
    const int shift = static_cast<int>(level - levels_.begin()) * kDigitBits;
    const Tick start = ((present_ >> shift & -Tick{kSlots}) + digit) << shift;
    if (level->slots[digit] != nullptr && start > now) {
      present_ = std::max(present_, now);
      return start;
    }
    level->occupied &= level->occupied - 1;
    Alarm* next = std::exchange(level->slots[digit], nullptr);
    if (next != nullptr) present_ = start;
    while (next != nullptr) {
      Alarm& alarm = *std::exchange(next, next->next);
      if (alarm.tick > now) {
        Link(alarm);
      } else {
        alarm.link = nullptr;
        due.push_back(
            {alarm.tick, alarm.sequence, alarm.ring, RefPtr(alarm.owner)});
      }
    }
  }
}

}  // namespace troupe::internal
