// How a persistent actor gets its state.
#include <algorithm>
#include <exception>
#include <utility>

#include "absl/strings/str_cat.h"
#include "persistence/src/keeper.h"
#include "persistence/src/keys.h"
#include "persistence/src/replay.h"
#include "troupe/core/host.h"
#include "troupe/core/internal/exception.h"

namespace troupe::persistence {
namespace {

// Without mail, an actor that could not recover tries again after these.
constexpr Duration kFirstRetry = std::chrono::milliseconds(250);
constexpr int kMaxDoublings = 7;

// For a catch block.
absl::Status Threw(const char* hook) {
  return absl::InternalError(absl::StrCat(
      hook, " threw: ", internal::Describe(std::current_exception())));
}

}  // namespace

Keeper::Keeper(PersistentActor& actor, PersistenceOptions options)
    : actor_(actor),
      options_(std::move(options)),
      home_(dynamic_cast<PersistentHome*>(Host::Current())) {
  // Any message starts the recovery.
  Visit(CurrentActor(), [](Actor&) {});
}

Keeper::~Keeper() {
  retry_.Cancel();
  RetireWriter();
}

// The instance may be a later one than the caller's.
Keeper& Keeper::Of(Actor& actor) {
  return *static_cast<PersistentActor&>(actor).keeper_;
}

std::string Keeper::id() const {
  if (home_ != nullptr) return home_->StreamOf(actor_.Self()).id;
  return options_.id.empty() ? troupe::NameOf(actor_.Self()) : options_.id;
}

absl::StatusOr<StreamId> Keeper::Identify() const {
  if (home_ != nullptr) return home_->StreamOf(actor_.Self());
  StreamId stream{kPlainActorType, options_.id};
  if (stream.id.empty()) {
    stream.id = actor_.Self().Path();
    // Such a name may be another actor's in the next run.
    if (stream.id.find("/$") != std::string::npos) {
      return absl::FailedPreconditionError(
          "a persistent actor and its parents need names, or else it needs "
          "PersistenceOptions::id");
    }
  }
  const absl::Status fits = CheckName("its id", NameOf(stream));
  if (!fits.ok()) return fits;
  return stream;
}

void Keeper::RetireWriter() {
  if (keys_) PutBack(keys_->TakeRetries());
  keys_ = nullptr;
  const std::shared_ptr<StreamWriter> writer = std::move(writer_);
  if (!writer) return;
  const StreamWriter::State writes = writer->state();
  if (writes.busy) engine_->Orphan(writer);
  if (home_ != nullptr && IsFenced(writes.failure)) {
    home_->OnFenced(writer->fence());
  }
}

Task<> Keeper::Recover() {
  RetireWriter();
  const Instant start = BootTime();
  const absl::Status status = co_await TryToRecover();
  if (engine_) engine_->CountRecovery(status.ok(), BootTime() - start);
  if (!status.ok()) co_return OnRecoveryFailed(status);
  failed_recoveries_ = 0;
  recovery_error_ = absl::OkStatus();
}

Task<absl::Status> Keeper::TryToRecover() {
  const absl::StatusOr<StreamId> stream = Identify();
  if (!stream.ok()) co_return stream.status();
  if (!engine_) {
    const absl::StatusOr<Journal> journal = Journal::Of(actor_.System());
    if (!journal.ok()) co_return journal.status();
    engine_ = journal->engine();
  }
  (co_await engine_->AwaitOrphan(*stream)).IgnoreError();
  const absl::Status settled =
      (co_await engine_->AwaitDoubtfulWrites()).status();
  if (!settled.ok()) co_return settled;
  absl::StatusOr<Fence> fence =
      co_await (home_ != nullptr ? home_->AcquireFence()
                                 : engine_->Claim(NameOf(*stream)));
  if (!fence.ok()) co_return fence.status();

  const absl::StatusOr<Replayed> replayed =
      co_await ReplayInto(*stream, kMaxSequence);
  if (!replayed.ok()) co_return replayed.status();
  sequence_ = replayed->highest;
  snapshot_ = replayed->snapshot;
  snapshot_due_ = snapshot_ + std::min(options_.snapshot_every, kMaxSequence);
  writer_ = std::make_shared<StreamWriter>(engine_, *stream, *std::move(fence),
                                           sequence_);
  phase_ = Phase::kReady;
  try {
    if (!announced_) actor_.OnRecovered();
  } catch (...) {
    co_return Threw("OnRecovered");
  }
  announced_ = true;
  co_return absl::OkStatus();
}

Task<absl::StatusOr<Replayed>> Keeper::ReplayInto(const StreamId& stream,
                                                  uint64_t through) {
  const absl::StatusOr<Turns::Turn> turn =
      co_await engine_->recoveries().Take();
  actor_.ResetState();
  const ReplayTarget target{
      .snapshot_state = actor_.SnapshotState(),
      .snapshot_version = options_.snapshot_version,
      .events_replace = actor_.EventsReplace(),
      .apply = [this](std::string_view type, const std::string& payload) {
        return Apply(type, payload);
      }};
  co_return co_await Replay(*engine_, stream, target, through);
}

absl::Status Keeper::Apply(std::string_view type, const std::string& payload) {
  using Applied = PersistentActor::Applied;
  Applied applied;
  try {
    applied = actor_.ApplyStored(type, payload);
  } catch (...) {
    return Threw("Apply");
  }
  if (applied == Applied::kYes) return absl::OkStatus();
  if (applied == Applied::kUnparsable) {
    return absl::FailedPreconditionError("it cannot be parsed as a " +
                                         std::string(type));
  }
  return absl::FailedPreconditionError(
      absl::StrCat("this actor does not know the type ", std::string(type),
                   actor_.EventsReplace() ? "" : "; list it in PastEvents"));
}

void Keeper::OnRecoveryFailed(const absl::Status& error) {
  const absl::StatusOr<StreamId> stream = Identify();
  recovery_error_ =
      Within((stream.ok() ? NameOf(*stream) : actor_.Self().Path()) +
                 " cannot recover",
             error);
  // The journal reports an outage once, for all of its actors.
  if (failed_recoveries_ == 0 && !absl::IsUnavailable(error)) {
    actor_.Log(LogLevel::kError, std::string(recovery_error_.message()));
  }
  phase_ = Phase::kRefusing;
  const AnyRef self = actor_.Self();
  Visit(self, [](Actor& actor) {
    Phase& phase = Of(actor).phase_;
    if (phase == Phase::kRefusing) phase = Phase::kFailed;
  });
  retry_.Cancel();
  retry_ = actor_.System().After(
      kFirstRetry * (1 << std::min(failed_recoveries_++, kMaxDoublings)),
      [self] {
        Visit(self, [self](Actor& actor) {
          if (Of(actor).phase_ != Phase::kFailed) return;
          Of(actor).phase_ = Phase::kStale;
          Visit(self, [](Actor&) {});
        });
      });
}

Task<> Keeper::Rewind() {
  const uint64_t before = keys_->rewind_to();
  const absl::StatusOr<Replayed> replayed =
      co_await ReplayInto(writer_->stream(), before);
  if (!replayed.ok()) keys_->FailRewind(replayed.status());
  rewound_from_ = std::exchange(sequence_, before);
  phase_ = Phase::kRewound;
}

}  // namespace troupe::persistence
