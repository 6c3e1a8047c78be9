// How a persistent actor stores its events and snapshots.
#include <algorithm>
#include <stdexcept>
#include <tuple>
#include <utility>

#include "absl/strings/str_cat.h"
#include "persistence/src/keeper.h"
#include "persistence/src/keys.h"
#include "troupe/core/context.h"
#include "troupe/v1/journal.pb.h"

namespace troupe::persistence {
namespace {

constexpr size_t kMaxSnapshotBytes = 64 << 20;

// Also drops the tags that are repeated.
absl::Status CheckLimits(auto events) {
  size_t bytes = 0;
  for (auto& [message, tags] : events) {
    bytes += message->ByteSizeLong();
    std::ranges::sort(tags);
    tags.erase(std::unique(tags.begin(), tags.end()), tags.end());
    for (const std::string& tag : tags) {
      if (!tag.empty() && tag.size() <= kMaxTagBytes) continue;
      return absl::InvalidArgumentError(absl::StrCat(
          "a tag has 1 to ", kMaxTagBytes, " bytes, not ", tag.size()));
    }
  }
  if (bytes <= kMaxPersistBytes) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat("the events have ", bytes,
                                                 " bytes, and the limit is ",
                                                 kMaxPersistBytes));
}

}  // namespace

void Keeper::RequireState() const {
  if (phase_ == Phase::kReady || phase_ == Phase::kRewound) return;
  if (!writer_) throw std::logic_error("Persist was called before recovery");
  throw PersistError(writer_->Explain(
      absl::AbortedError("an earlier write has failed"), /*only_write=*/false));
}

void Keeper::Raise(const absl::Status& write_error) {
  const bool rewound = std::exchange(phase_, Phase::kStale) == Phase::kRewound;
  throw PersistError(writer_->Explain(write_error, appends_ == 1 && !rewound));
}

// Each event is applied first, and from its serialised form. So none is stored
// that a replay would stumble over.
void Keeper::Append(std::span<PersistentActor::NewEvent> events) {
  RequireState();
  if (events.empty()) return;
  ++appends_;
  if (const absl::Status fits = CheckLimits(events); !fits.ok()) {
    throw PersistError(
        writer_->Explain(Within(kNothingStored, fits), appends_ == 1));
  }
  const std::string_view key = CurrentIdempotencyKey();
  const auto command = keys_ ? keys_->Running(key) : nullptr;
  const bool repeated = command && command->repeats > 0;
  if (phase_ == Phase::kRewound && !repeated && sequence_ != rewound_from_) {
    Raise(absl::AbortedError(
        "the first message with this key was cut short, and others have been "
        "handled since"));
  }

  thread_local v1::EventRecord reused;
  v1::EventRecord& record = reused;
  record.set_unix_micros(UnixMicros());
  record.set_writer(writer_->token());
  record.mutable_idempotency_key()->assign(key);
  StreamChange change;
  change.events.reserve(events.size());
  for (auto& [message, tags] : events) {
    record.set_type(message->GetDescriptor()->full_name());
    // Only a size that CheckLimits refuses could fail it.
    std::ignore = message->SerializeToString(record.mutable_payload());
    change.events.push_back({Framed(record), std::move(tags)});
    const absl::Status applied = Apply(record.type(), record.payload());
    if (!applied.ok()) Raise(Within(kNothingStored, applied));
  }
  const uint64_t before = std::exchange(sequence_, sequence_ + events.size());
  if (repeated) {
    --command->repeats;
    return;
  }

  if (command) keys_->OnPersist(*command, before, change);
  if (actor_.EventsReplace()) {
    // A retry may yet need the state that its command first saw.
    const bool keyed = command && command->record.writes() > 0;
    change.delete_events_through =
        keyed ? std::max<uint64_t>(command->record.sequence_before(), 1) - 1
              : before;
  } else if (options_.snapshot_every > 0 && sequence_ >= snapshot_due_ &&
             phase_ == Phase::kReady) {
    AddSnapshot(change);
  }
  if (phase_ == Phase::kRewound) rewound_from_ = sequence_;
  writer_->Add(std::move(change));
}

void Keeper::AddSnapshot(StreamChange& change) {
  const google::protobuf::Message* state = actor_.SnapshotState();
  if (state == nullptr) return;
  snapshot_due_ = sequence_ + options_.snapshot_every;
  v1::SnapshotRecord record;
  record.set_type(state->GetDescriptor()->full_name());
  record.set_version(options_.snapshot_version);
  const bool usable = state->ByteSizeLong() <= kMaxSnapshotBytes &&
                      state->SerializeToString(record.mutable_payload()) &&
                      std::unique_ptr<google::protobuf::Message>(state->New())
                          ->ParseFromString(record.payload());
  if (!usable) {
    return actor_.Log(LogLevel::kWarning,
                      "stores no snapshot: its state is over 64 MiB, or cannot "
                      "be serialised");
  }
  change.snapshot = {sequence_, Framed(record)};

  // Snapshots are at least `snapshot_every` events apart.
  const uint64_t previous = std::exchange(snapshot_, sequence_);
  const uint64_t older = std::max<uint64_t>(options_.keep_snapshots, 1) - 1;
  if (older > sequence_ / options_.snapshot_every) return;
  const uint64_t oldest_kept =
      older == 0
          ? sequence_
          : std::min(previous, sequence_ - older * options_.snapshot_every);
  if (oldest_kept == 0) return;
  change.delete_snapshots_through = oldest_kept - 1;
  if (options_.delete_events) change.delete_events_through = oldest_kept;
}

Future<Done> Keeper::Flush() {
  RequireState();
  return writer_->Stored();
}

}  // namespace troupe::persistence
