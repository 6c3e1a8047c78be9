#include "cluster/src/bulletin.h"

#include <algorithm>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"

namespace troupe::membership {
namespace {

constexpr char kSource[] = "cluster";
// A node warns once it has not been up for this long, and then at intervals.
constexpr Duration kPatience = 3s;
constexpr Duration kReminderInterval = 30s;

LogLevel LevelOf(const ClusterState& before, const ClusterState& after) {
  if (after.phase == NodePhase::kFailed) return LogLevel::kError;
  if (after.phase == NodePhase::kSuspended ||
      after.phase == NodePhase::kDowned) {
    return LogLevel::kWarning;
  }
  return after.phase != before.phase ? LogLevel::kInfo : LogLevel::kDebug;
}

}  // namespace

std::string Describe(const ClusterState& state) {
  return absl::StrCat(
      IsFinal(state.phase) ? "this node has ended as " : "this node is ",
      std::string(ToString(state.phase)), state.reason.empty() ? "" : ": ",
      state.reason);
}

void Bulletin::Post(ClusterState state, Instant lease_until, Instant now) {
  ClusterState before;
  std::vector<MemberEvent> events;
  {
    Lock lock(mutex_);
    lease_until_ = lease_until;
    before = std::exchange(state_, state);
    if (before.view != state.view || before.unreachable != state.unreachable) {
      events = EventsBetween(before, state);
      std::erase_if(subscribers_, [](const AnyRef& subscriber) {
        return subscriber.recipient()->Finished();
      });
    }
    // Under the lock, so that a new subscriber misses and repeats nothing.
    for (const MemberEvent& event : events) {
      for (const AnyRef& subscriber : subscribers_) subscriber.TryTell(event);
    }
  }
  LogChanges(before, state, events);
  LogPhase(before, state, now);
  changed_.notify_all();
}

void Bulletin::LogChanges(const ClusterState& before, const ClusterState& after,
                          const std::vector<MemberEvent>& events) const {
  if (after.view->members.empty()) return;
  for (const MemberEvent& event : events) {
    using enum MemberEvent::Kind;
    constexpr const char* kVerbs[] = {"joined",         "is up",
                                      "is leaving",     "was removed",
                                      "is unreachable", "is reachable again",
                                      "is the oldest"};
    const bool dropped =
        event.kind == kRemoved && event.member.status != MemberStatus::kLeaving;
    const bool own = event.member.id == before.self;
    log_.Write(
        event.kind == kUnreachable || dropped ? LogLevel::kWarning
        : event.kind == kJoined               ? LogLevel::kDebug
                                              : LogLevel::kInfo,
        kSource,
        absl::StrCat("member ", event.member.address, " ",
                     kVerbs[static_cast<int>(event.kind)],
                     dropped && own && after.phase == NodePhase::kJoining
                         ? "; this node discards its entities and rejoins"
                         : ""));
  }
  if (before.view != after.view && before.view->voters != after.view->voters) {
    std::string text = "the voters are";
    for (const Voter& voter : after.view->voters) {
      absl::StrAppend(&text, " ", voter.address);
    }
    log_.Write(LogLevel::kInfo, kSource, text);
  }
}

void Bulletin::LogPhase(const ClusterState& before, const ClusterState& after,
                        Instant now) {
  const bool changed =
      before.phase != after.phase || before.reason != after.reason;
  const bool remind = now >= next_reminder_;
  if (after.phase == NodePhase::kUp || IsFinal(after.phase)) {
    next_reminder_ = kNever;
  } else if (remind) {
    next_reminder_ = now + kReminderInterval;
  } else if (changed) {
    next_reminder_ = std::min(next_reminder_, now + kPatience);
  }
  if (!changed && !remind) return;
  const LogLevel level = LevelOf(before, after);
  log_.Write(next_reminder_ != kNever && remind ? LogLevel::kWarning : level,
             kSource, Describe(after));
}

ClusterState Bulletin::Current() const {
  ClusterState state = state_;
  if (state.phase == NodePhase::kUp && BootTime() >= lease_until_) {
    state.phase = NodePhase::kSuspended;
    state.reason = "its lease has run out";
  }
  return state;
}

ClusterState Bulletin::state() const {
  Lock lock(mutex_);
  return Current();
}

ClusterState Bulletin::Await(
    const std::function<bool(const ClusterState&)>& done,
    Instant deadline) const {
  Lock lock(mutex_);
  while (true) {
    ClusterState state = Current();
    const Instant now = BootTime();
    if (done(state) || now >= deadline) return state;
    changed_.wait_for(mutex_, deadline - now);
  }
}

void Bulletin::Subscribe(const AnyRef& subscriber) {
  Lock lock(mutex_);
  if (!subscriber.TryTell(Current())) return;
  std::erase_if(subscribers_, [&](const AnyRef& other) {
    return other == subscriber || other.recipient()->Finished();
  });
  subscribers_.push_back(subscriber);
}

void Bulletin::Unsubscribe(const AnyRef& subscriber) {
  Lock lock(mutex_);
  std::erase(subscribers_, subscriber);
}

}  // namespace troupe::membership
