#include "persistence/src/stream_writer.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "troupe/core/internal/random.h"
#include "troupe/core/outcome.h"

namespace troupe::persistence {
namespace {

constexpr size_t kFullBytes = 1 << 20;
constexpr size_t kFullCallbacks = 16'384;

template <class T>
void MoveAll(std::vector<T>& from, std::vector<T>& to) {
  std::ranges::move(from, std::back_inserter(to));
}

void Merge(StreamChange later, StreamChange& into) {
  MoveAll(later.events, into.events);
  // A snapshot that is replaced cannot stand in for what the later one deletes.
  if (later.snapshot && into.snapshot) {
    later.delete_events_through = later.delete_snapshots_through = 0;
  }
  if (later.snapshot) into.snapshot = std::move(later.snapshot);
  into.delete_events_through =
      std::max(into.delete_events_through, later.delete_events_through);
  into.delete_snapshots_through =
      std::max(into.delete_snapshots_through, later.delete_snapshots_through);
  for (auto& [key, value] : later.entries) into.entries[key] = std::move(value);
}

}  // namespace

StreamWriter::StreamWriter(std::shared_ptr<Engine> engine, StreamId stream,
                           Fence fence, uint64_t highest)
    : engine_(std::move(engine)),
      stream_(std::move(stream)),
      fence_(std::move(fence)),
      sealer_(stream_),
      token_(RandomId()),
      highest_(highest) {}

void StreamWriter::Add(StreamChange change) {
  StoreWrite write;
  {
    Lock lock(mutex_);
    if (!failure_.ok()) return;
    if (std::exchange(busy_, true)) {
      if (!next_) next_ = std::make_unique<Next>();
      for (const StoreWrite::Event& event : change.events) {
        next_->bytes += event.bytes.size();
      }
      return Merge(std::move(change), next_->change);
    }
    write = Prepare(std::move(change));
  }
  Send(std::move(write));
}

StoreWrite StreamWriter::Prepare(StreamChange change) {
  StoreWrite write{.stream = stream_,
                   .fence = fence_,
                   .expected = highest_,
                   .events = std::move(change.events),
                   .snapshot = std::move(change.snapshot),
                   .delete_snapshots_through = change.delete_snapshots_through};
  for (StoreWrite::Event& event : write.events) {
    sealer_.SealEvent(++highest_, event.bytes);
  }
  if (write.snapshot) sealer_.SealSnapshot(*write.snapshot);
  if (highest_ > 0) {
    write.delete_events_through =
        std::min(change.delete_events_through, highest_ - 1);
  }
  for (auto& [key, value] : change.entries) {
    if (value) {
      write.put_entries.push_back({key, *std::move(value)});
      sealer_.SealEntry(write.put_entries.back());
    } else {
      write.delete_entries.push_back(key);
    }
  }
  return write;
}

void StreamWriter::Send(StoreWrite write) {
  engine_->Write(std::move(write),
                 [self = shared_from_this()](const absl::Status& status) {
                   self->OnWritten(status);
                 });
}

void StreamWriter::OnWritten(const absl::Status& status) {
  std::vector<WriteCallback> ready;
  StoreWrite write;
  while (true) {
    {
      Lock lock(mutex_);
      failure_ = status;
      if (!status.ok() && next_) {
        MoveAll(std::exchange(next_, nullptr)->callbacks, callbacks_);
      }
      ready.swap(callbacks_);
      if (ready.empty()) {
        busy_ = next_ != nullptr;
        if (!busy_) return;
        const std::unique_ptr<Next> next = std::move(next_);
        callbacks_ = std::move(next->callbacks);
        write = Prepare(std::move(next->change));
        break;
      }
    }
    for (WriteCallback& callback : ready) callback(status);
    ready.clear();
  }
  Send(std::move(write));
}

void StreamWriter::WhenStored(WriteCallback done) {
  absl::Status status;
  {
    Lock lock(mutex_);
    if (busy_) {
      return (next_ ? next_->callbacks : callbacks_).push_back(std::move(done));
    }
    status = failure_;
  }
  done(status);
}

Future<Done> StreamWriter::Stored() {
  Promise<Done> promise;
  Future<Done> stored = promise.GetFuture();
  WhenStored(Settling(std::move(promise)));
  return stored;
}

absl::Status StreamWriter::Explain(const absl::Status& error,
                                   bool only_write) const {
  if (only_write) {
    // Even if this write was refused, the handler has run in part.
    return WithOutcome(Within(NameOf(stream_), error), Outcome::kUnknown);
  }
  return OutcomeUnknown(
      error.code(),
      absl::StrCat(NameOf(stream_),
                   ": the command's events may have been stored: ",
                   absl::StripPrefix(error.message(),
                                     absl::StrCat(kNothingStored, ": "))));
}

StreamWriter::State StreamWriter::state() const {
  Lock lock(mutex_);
  const bool full = callbacks_.size() > kFullCallbacks ||
                    (next_ && (next_->bytes >= kFullBytes ||
                               next_->callbacks.size() >= kFullCallbacks));
  return {busy_, full, failure_};
}

}  // namespace troupe::persistence
