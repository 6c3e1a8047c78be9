// Keyed timers and the receive timeout. Each tick names its timer's generation,
// so one that was queued before a cancel finds nothing.
#include <stdexcept>
#include <utility>

#include "core/src/cell.h"
#include "core/src/cell_extras.h"
#include "core/src/runtime.h"

namespace troupe::internal {

void Cell::StartTimer(std::string_view key, Message message, Duration delay,
                      Repeat repeat) {
  if (repeat != Repeat::kNever) {
    if (message.type().copy == nullptr) {
      throw std::invalid_argument(
          "a repeating timer needs a copyable message, and " +
          message.TypeName() + " is not");
    }
    delay = std::max<Duration>(delay, std::chrono::milliseconds(1));
  }
  CellExtras& more = extras();
  auto& [stored_key, timer] = *more.timers.try_emplace(std::string(key)).first;
  timer.timer.Cancel();
  timer.message = std::move(message);
  timer.delay = delay;
  timer.repeat = repeat;
  timer.due = Deadline(runtime().timers().Now(), delay);
  timer.generation = ++more.last_generation;
  ArmTimer(stored_key, timer);
}

void Cell::ArmTimer(const std::string& key, KeyedTimer& timer) {
  timer.timer = System()->After(
      timer.due - runtime().timers().Now(),
      [cell = RefPtr(this), key, generation = timer.generation] {
        cell->Post(
            [key, generation](Cell& self) { self.OnTimer(key, generation); },
            /*timely=*/true);
      });
}

void Cell::OnTimer(const std::string& key, uint64_t generation) {
  CellExtras& more = extras();
  const auto found = more.timers.find(key);
  if (found == more.timers.end() || found->second.generation != generation)
    return;
  KeyedTimer& timer = found->second;
  const Instant now = runtime().timers().Now();
  Message tick;
  if (timer.repeat == Repeat::kNever) {
    tick = std::move(timer.message);
    more.timers.erase(found);
  } else {
    tick = timer.message.Copy();
    timer.due = Deadline(timer.repeat == Repeat::kFixedRate ? timer.due : now,
                         timer.delay);
    ArmTimer(key, timer);
  }
  DispatchAsMail(std::move(tick));
}

void Cell::SetReceiveTimeout(Duration idle) {
  CellExtras& more = extras();
  if (more.idleness) more.idleness->timer.Cancel();
  more.idleness = nullptr;
  if (idle == kForever) return;
  unusual_ = true;
  more.idleness.reset(new CellExtras::Idleness{
      .limit = std::max<Duration>(idle, std::chrono::milliseconds(1)),
      .since = runtime().timers().Now(),
      .generation = ++more.last_generation});
  CheckIdle(more.last_generation);
}

// Messages only note the time, so a busy actor sets one alarm for each period.
void Cell::CheckIdle(uint64_t generation) {
  CellExtras::Idleness* idleness = extras().idleness.get();
  if (idleness == nullptr || idleness->generation != generation) return;
  const Instant now = runtime().timers().Now();
  const bool expired = now - idleness->since >= idleness->limit;
  if (expired) idleness->since = now;
  idleness->timer = System()->After(
      idleness->limit - (now - idleness->since),
      [cell = RefPtr(this), generation] {
        cell->Post([generation](Cell& self) { self.CheckIdle(generation); });
      });
  if (expired) DispatchAsMail(Message::Of(ReceiveTimeout{}));
}

}  // namespace troupe::internal
