#include "tests/system/faults/checkers.h"

#include <algorithm>
#include <functional>
#include <map>
#include <set>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "troupe/core/ref.h"

namespace troupe::test {
namespace {

using Kind = Event::Kind;

// A place in the trace. Pointers into it compare as the events happened.
using At = const Event*;

absl::Status Violation(const Event& event, std::string_view what) {
  return absl::InternalError(absl::StrCat(
      "message ", event.number, " from sender ", event.sender >> 32, ".",
      event.sender & 0xffffffff, " to ledger ", event.ledger, " ",
      std::string(what), " (process ", event.pid, ", ",
      FormatDuration(event.time.time_since_epoch()), " after boot)"));
}

// The handlers that may have been starting when their process was paused.
std::set<At> InterruptedHandlers(const std::vector<Event>& events) {
  std::set<At> interrupted;
  std::map<int, std::set<int>> threads_since_resumed;
  for (const Event& event : events) {
    if (event.kind == Kind::kResumed) threads_since_resumed[event.pid].clear();
    const auto threads = threads_since_resumed.find(event.pid);
    if (threads != threads_since_resumed.end() &&
        threads->second.insert(event.thread).second &&
        event.kind == Kind::kHandled) {
      interrupted.insert(&event);
    }
  }
  return interrupted;
}

// The handlers that started after their instance's successor had.
std::set<At> LateHandlers(const std::vector<Event>& events) {
  std::set<At> late;
  std::set<uint64_t> seen;
  std::map<uint32_t, uint64_t> newest;
  for (const Event& event : events) {
    if (event.kind != Kind::kHandled) continue;
    if (seen.insert(event.instance).second) {
      newest[event.ledger] = event.instance;
    } else if (newest[event.ledger] != event.instance) {
      late.insert(&event);
    }
  }
  return late;
}

// From a fault to the recovery.
struct Outage {
  At begin = nullptr;
  At end = nullptr;
  bool graceful = true;
  std::set<int> victims;
  std::set<uint32_t> ledgers;  // Those that lived on a victim.
};

std::vector<Outage> FindOutages(const std::vector<Event>& events) {
  std::vector<Outage> outages;
  std::map<uint32_t, int> homes;
  bool open = false;
  for (const Event& event : events) {
    if (event.kind == Kind::kFault || event.kind == Kind::kEnding) {
      if (!std::exchange(open, true)) {
        outages.push_back({&event, events.data() + events.size()});
      }
      outages.back().graceful &= event.kind == Kind::kEnding;
      outages.back().victims.insert(event.pid);
      for (const auto& [ledger, home] : homes) {
        if (home == event.pid) outages.back().ledgers.insert(ledger);
      }
    } else if (event.kind == Kind::kRecovered) {
      if (std::exchange(open, false)) outages.back().end = &event;
    } else if (event.kind == Kind::kHandled) {
      homes[event.ledger] = event.pid;
      if (open && outages.back().victims.contains(event.pid)) {
        outages.back().ledgers.insert(event.ledger);
      }
    }
  }
  return outages;
}

// What became of one message. Each is null if it did not happen.
struct Fate {
  At sent = nullptr;
  At handled = nullptr;
  At refused = nullptr;  // Reported as not having arrived.
  At ended = nullptr;
};

// The messages from one sender to one ledger.
struct Stream {
  std::vector<Fate> fates;  // By number, from 1.
  uint64_t last_handled = 0;
};

class DeliveryChecker {
 public:
  explicit DeliveryChecker(const std::vector<Event>& events)
      : events_(events),
        outages_(FindOutages(events)),
        late_(LateHandlers(events)) {}

  absl::Status Check() {
    for (const Event& event : events_) {
      if (event.kind > Kind::kOutcomeUnknown) continue;
      if (absl::Status taken = Take(event); !taken.ok()) return taken;
    }
    for (const auto& [key, stream] : streams_) {
      At overtaken = events_.data() + events_.size();
      for (size_t i = stream.fates.size(); i-- > 0;) {
        const Fate& fate = stream.fates[i];
        if (absl::Status judged = Judge(fate, overtaken); !judged.ok()) {
          return judged;
        }
        if (fate.handled != nullptr) overtaken = fate.handled;
      }
    }
    return {};
  }

 private:
  absl::Status Take(const Event& event) {
    Stream& stream = streams_[{event.sender, event.ledger}];
    if (event.kind == Kind::kTold || event.kind == Kind::kAsked) {
      stream.fates.push_back({.sent = &event});
      if (event.number == stream.fates.size()) return {};
      return Violation(event, "is misnumbered");
    }
    if (event.number == 0 || event.number > stream.fates.size()) {
      return Violation(event, "was never sent");
    }
    Fate& fate = stream.fates[event.number - 1];
    if (event.kind == Kind::kHandled) {
      if (std::exchange(fate.handled, &event) != nullptr) {
        return Violation(event, "was handled twice");
      }
      // Whether it may be late is for the other checker to say.
      if (late_.contains(&event)) return {};
      if (std::exchange(stream.last_handled, event.number) > event.number) {
        return Violation(event, "was handled out of order");
      }
      return TakeTally(event);
    }
    if (event.kind == Kind::kDeadLetter || event.kind == Kind::kNotDelivered) {
      fate.refused = &event;
    }
    if (event.kind != Kind::kDeadLetter &&
        std::exchange(fate.ended, &event) != nullptr) {
      return Violation(event, "is an ask that ended twice");
    }
    return {};
  }

  absl::Status TakeTally(const Event& event) {
    const At before = std::exchange(latest_[event.ledger], &event);
    if (event.count == (before == nullptr ? 0 : before->count) + 1) return {};
    if (before != nullptr && before->instance != event.instance &&
        event.count == 1 && Hit(before->pid, before, &event)) {
      return {};
    }
    return Violation(event, "found the ledger's state lost");
  }

  // `overtaken` is when a later message of its stream was first handled.
  absl::Status Judge(const Fate& fate, At overtaken) const {
    const Event& sent = *fate.sent;
    const bool answered = fate.ended && fate.ended->kind == Kind::kAnswered;
    if (fate.handled && fate.refused) {
      return Violation(*fate.refused, "was handled, yet reported undelivered");
    }
    if (answered && !fate.handled) {
      return Violation(sent, "was answered, yet not handled");
    }
    if (!fate.handled && !Disturbed(sent, overtaken)) {
      return Violation(sent, "was lost");
    }
    if (!fate.handled && !fate.refused && !fate.ended &&
        !During(&sent, overtaken, std::not_fn(&Outage::graceful))) {
      return Violation(sent, "vanished with no report");
    }
    if (sent.kind == Kind::kTold) return {};
    if (fate.ended == nullptr ||
        fate.ended->time - sent.time > 2 * kDefaultAskTimeout) {
      const At end = fate.ended ? fate.ended : &events_.back();
      if (Hit(sent.pid, &sent, end)) return {};
      return Violation(sent, "is an ask that did not end in time");
    }
    if (answered || Disturbed(sent, fate.ended)) return {};
    return Violation(*fate.ended, "is an ask that failed");
  }

  // Whether some outage that overlaps the span satisfies `test`.
  template <class Test>
  bool During(At from, At to, Test test) const {
    return std::ranges::any_of(outages_, [&](const Outage& outage) {
      return outage.begin <= to && from < outage.end && test(outage);
    });
  }

  bool Hit(int pid, At from, At to) const {
    return During(from, to, [pid](const Outage& outage) {
      return outage.victims.contains(pid);
    });
  }

  bool Disturbed(const Event& sent, At until) const {
    return Hit(sent.pid, &sent, until) ||
           During(&sent, until, [&](const Outage& outage) {
             return outage.ledgers.contains(sent.ledger);
           });
  }

  const std::vector<Event>& events_;
  const std::vector<Outage> outages_;
  const std::set<At> late_;
  std::map<std::pair<uint64_t, uint32_t>, Stream> streams_;
  std::map<uint32_t, At> latest_;  // Each ledger's latest handler.
};

}  // namespace

absl::Status CheckOneOwner(const std::vector<Event>& events) {
  const std::set<At> excused = InterruptedHandlers(events);
  for (const At late : LateHandlers(events)) {
    if (!excused.contains(late)) {
      return Violation(*late, "was handled by an instance with a successor");
    }
  }
  return {};
}

absl::Status CheckDelivery(const std::vector<Event>& events) {
  return DeliveryChecker(events).Check();
}

std::vector<double> QuarterMedians(std::vector<double> samples) {
  const size_t size = samples.size() / 4;
  std::vector<double> medians;
  while (size > 0 && medians.size() < 4) {
    const auto first = samples.begin() + medians.size() * size;
    std::nth_element(first, first + size / 2, first + size);
    medians.push_back(first[size / 2]);
  }
  return medians;
}

absl::Status CheckLevel(const std::string& what,
                        const std::vector<double>& samples,
                        double most_growth) {
  const std::vector<double> medians = QuarterMedians(samples);
  if (medians.empty()) return absl::InternalError("too few samples of " + what);
  const double late = std::max(medians[2], medians[3]);
  if (late - medians[1] <= most_growth) return {};
  return absl::InternalError(
      absl::StrCat(what, " grew from ", medians[1], " to ", late));
}

}  // namespace troupe::test
