// Actors that send, handle and record numbered messages.
#include <unistd.h>

#include <array>
#include <atomic>
#include <memory>
#include <string>

#include "load.pb.h"
#include "tests/system/faults/daemon/types.h"
#include "troupe/core/check.h"
#include "troupe/node/node.h"
#include "troupe/sharding/entity.h"

namespace troupe::test {
namespace {

using Kind = Event::Kind;
using std::chrono::milliseconds;

// Unique among all the processes of a run.
uint64_t NewId() {
  static std::atomic<uint32_t> last = 0;
  return static_cast<uint64_t>(getpid()) << 32 | ++last;
}

Event About(const load::Numbered& message, Kind kind) {
  return {.kind = kind,
          .ledger = message.ledger(),
          .sender = message.sender(),
          .number = message.number()};
}

Kind EndOf(const absl::Status& status) {
  if (status.ok()) return Kind::kAnswered;
  return OutcomeOf(status) == Outcome::kNotDelivered ? Kind::kNotDelivered
                                                     : Kind::kOutcomeUnknown;
}

class Ledger : public CarriedEntity<load::Tally> {
 public:
  using Accepts = Messages<load::Numbered>;

  explicit Ledger(const Trace* trace) : trace_(*trace) {}

  void On(const load::Numbered& message) {
    state().set_count(state().count() + 1);
    Event event = About(message, Kind::kHandled);
    event.instance = instance_;
    event.count = state().count();
    trace_.Append(event);
  }

 private:
  const Trace& trace_;
  const uint64_t instance_ = NewId();
};

// Numbers and records one actor's messages.
class Numberer {
 public:
  explicit Numberer(const Trace& trace) : trace_(trace) {}

  load::Numbered Next(uint32_t ledger, Kind kind) {
    load::Numbered message;
    message.set_sender(id_);
    message.set_ledger(ledger);
    message.set_number(++last_.at(ledger));
    trace_.Append(About(message, kind));
    return message;
  }

 private:
  const Trace& trace_;
  const uint64_t id_ = NewId();
  std::array<uint64_t, kLedgers> last_ = {};
};

Ref<Ledger> LedgerOf(Node& node, uint32_t ledger) {
  if (ledger == kLedgers - 1) return node.Singleton<Ledger>("last-ledger");
  return node.Entities<Ledger>("ledger").Get(std::to_string(ledger));
}

// An entity that takes no other message while it awaits an entity.
class Relay : public Actor {
 public:
  using Accepts = Messages<load::Pass>;

  Relay(Node& node, const Trace* trace) : node_(node), trace_(*trace) {}

  Task<absl::Status> On(const load::Pass& pass) {
    const load::Numbered message = numberer_.Next(pass.ledger(), Kind::kAsked);
    const auto answer = co_await LedgerOf(node_, pass.ledger()).Ask(message);
    trace_.Append(About(message, EndOf(answer.status())));
    co_return answer.status();
  }

 private:
  Node& node_;
  const Trace& trace_;
  Numberer numberer_{trace_};
};

struct Tick {};

// From when its node is first ready until it begins to stop, sends each ledger
// in turn two tells and an ask. It waits for no answer, so a fault does not
// ease the load.
class Load : public Actor {
 public:
  using Accepts = Messages<Tick, load::Halt>;
  using Settings = load::LoadSettings;

  Load(Node& node, const Settings& settings, const Trace* trace)
      : node_(node),
        ledgers_per_tick_(settings.ledgers_per_tick()),
        most_ticks_(settings.most_seconds() * uint64_t{1000} /
                    settings.tick_ms()),
        trace_(*trace) {
    StartTimer("tick", Tick{}, milliseconds(settings.tick_ms()),
               Repeat::kFixedDelay);
    constexpr Duration kLongestHalt = 3 * kDefaultAskTimeout;
    CoordinatedShutdown& shutdown = System().coordinated_shutdown();
    absl::Status planned =
        shutdown.DefinePhase(phase::kServiceUnbind, {.timeout = kLongestHalt});
    planned.Update(shutdown.AddAsyncTask(
        phase::kServiceUnbind, "halt the load", [self = Self(), kLongestHalt] {
          return self.Ask<Done>(load::Halt(), kLongestHalt);
        }));
    TROUPE_CHECK(planned.ok());
  }

  void On(const Tick&) {
    if (ticks_ == 0 && !node_.cluster().ready()) return;
    if (++ticks_ == most_ticks_) CancelTimer("tick");
    for (int i = 0; i < ledgers_per_tick_; ++i) Visit(next_++ % kLedgers);
    if (ticks_ % kTicksPerPass != 0) return;
    const uint32_t passes = ticks_ / kTicksPerPass;
    load::Pass pass;
    pass.set_ledger(passes / kRelays % kLedgers);
    node_.Entities<Relay>("relay")
        .Get(std::to_string(passes % kRelays))
        .Tell(pass);
  }

  Task<> On(const load::Halt&) {
    CancelTimer("tick");
    while (*asking_ > 0) co_await Sleep(milliseconds(1));
  }

 private:
  static constexpr uint32_t kTicksPerPass = 4;

  void Visit(uint32_t id) {
    const Ref<Ledger> ledger = LedgerOf(node_, id);
    ledger.Tell(numberer_.Next(id, Kind::kTold));
    const load::Numbered message = numberer_.Next(id, Kind::kAsked);
    ++*asking_;
    ledger.Ask(message).Then([message, &trace = trace_, asking = asking_](
                                 const absl::StatusOr<Done>& answer) {
      trace.Append(About(message, EndOf(answer.status())));
      --*asking;
    });
    ledger.Tell(numberer_.Next(id, Kind::kTold));
  }

  Node& node_;
  const int ledgers_per_tick_;
  const uint64_t most_ticks_;
  const Trace& trace_;
  Numberer numberer_{trace_};
  const std::shared_ptr<std::atomic<int>> asking_ =
      std::make_shared<std::atomic<int>>(0);
  uint32_t ticks_ = 0;
  uint32_t next_ = 0;
};

// Records what its node reports of lost messages and lost members.
class Witness : public Actor {
 public:
  using Accepts = Messages<DeadLetter, ClusterState, MemberEvent>;

  Witness(Node& node, const Trace* trace) : trace_(*trace) {
    System().events().Subscribe<DeadLetter>(Self());
    node.cluster().Subscribe(Self());
  }

  void On(const DeadLetter& letter) {
    if (const auto* message = letter.message->As<load::Numbered>()) {
      trace_.Append(About(*message, Kind::kDeadLetter));
    }
  }

  void On(const ClusterState&) {}

  void On(const MemberEvent& event) {
    if (event.kind == MemberEvent::Kind::kUnreachable ||
        event.kind == MemberEvent::Kind::kRemoved) {
      trace_.Append({.kind = Kind::kSuspected});
    }
  }

 private:
  const Trace& trace_;
};

}  // namespace

void AddLoadTypes(const Trace& trace, Types& types) {
  types.Add<Ledger>("test.Ledger", &trace)
      .Add<Relay>("test.Relay", &trace)
      .Add<Load>("test.Load", &trace)
      .Add<Witness>("test.Witness", &trace);
}

}  // namespace troupe::test
