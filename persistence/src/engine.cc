#include "persistence/src/engine.h"

#include <algorithm>
#include <span>

#include "absl/container/flat_hash_set.h"
#include "absl/hash/hash.h"
#include "persistence/src/commit.h"
#include "persistence/src/stream_writer.h"
#include "troupe/core/outcome.h"
#include "troupe/core/poller.h"
#include "troupe/core/settled.h"

namespace troupe::persistence {
namespace {

// These keep each call to the store short.
constexpr size_t kMaxCommitWrites = 4096;
constexpr size_t kMaxCommitBytes = 8 << 20;
constexpr size_t kMaxBatchReads = 256;

constexpr char kProbeFence[] = "$probe";

absl::Status Closed() {
  return absl::UnavailableError("the journal has been closed");
}

size_t BytesOf(const StoreWrite& write) {
  size_t bytes = write.snapshot ? write.snapshot->bytes.size() : 0;
  for (const StoreWrite::Event& event : write.events) {
    bytes += event.bytes.size();
  }
  for (const StoreEntry& entry : write.put_entries) bytes += entry.bytes.size();
  return bytes;
}

// A commit of this many writes is acknowledged by a worker, so that the next
// one need not wait for that.
constexpr size_t kLargeCommit = 32;

// Tells writers that their writes are stored, and deletes itself.
struct Acknowledgement final : Runnable {
  void Run() override {
    for (WriteCallback& callback : callbacks) callback(absl::OkStatus());
    delete this;
  }

  std::vector<WriteCallback> callbacks;
  std::vector<StoreWrite> writes;  // They too take time to free.
};

}  // namespace

WriteCallback Settling(Promise<Done> promise) {
  return [promise = std::move(promise)](const absl::Status& status) mutable {
    status.ok() ? promise.Set(Done{}) : promise.Set(status);
  };
}

Engine::Engine(ActorSystem& system, const StoreConnector& connect,
               const JournalOptions& options)
    : system_(system.Share()),
      synchronous_(options.synchronous),
      standing_(options.seen, system.log()),
      write_link_(connect, standing_, options.patience),
      read_link_(connect, standing_, options.patience),
      writes_([this](std::vector<WriteJob>& jobs) { RunWrites(jobs); }),
      reads_([this](std::vector<ReadJob>& jobs) { RunReads(jobs); }),
      recoveries_(std::make_shared<Turns>(options.max_recoveries)) {}

absl::Status Engine::Open() {
  const auto nothing = [](JournalStore&) { return absl::OkStatus(); };
  absl::Status connected = write_link_.TryOnce(nothing);
  if (absl::IsUnavailable(connected)) connected = write_link_.Call(nothing);
  if (!connected.ok()) return connected;
  if (!synchronous_) {
    writes_.Start(shared_from_this());
    reads_.Start(shared_from_this());
  }
  metrics_ =
      system_->metrics().Add([this](MetricWriter& out) { WriteMetrics(out); });
  return absl::OkStatus();
}

void Engine::Close() {
  metrics_ = nullptr;
  ReleaseClaims(Closed());
  writes_.Close();
  reads_.Close();
}

void Engine::Write(StoreWrite write, WriteCallback done) {
  WriteJob job{.write = std::move(write), .done = std::move(done)};
  if (!writes_.Push(job)) job.done(Closed());
}

Future<Fence> Engine::Claim(std::string name) {
  const absl::Status fits = CheckName("a fence's name", name);
  if (!fits.ok()) return Settled<Fence>(fits);
  WriteJob job{.write = {.fence = {std::move(name)}}};
  Future<Fence> fence = job.claimed.emplace().GetFuture();
  if (!writes_.Push(job)) job.claimed->Set(Closed());
  return fence;
}

Future<Fence> Engine::ClaimWhenReleased(std::string name) {
  {
    Lock lock(mutex_);
    if (!verdict_) {
      return held_claims_.emplace_back(std::move(name), Promise<Fence>())
          .second.GetFuture();
    }
    if (!verdict_->ok()) return Settled<Fence>(*verdict_);
  }
  return Claim(std::move(name));
}

void Engine::HoldClaims() {
  Lock lock(mutex_);
  verdict_.reset();
}

void Engine::ReleaseClaims(const absl::Status& verdict) {
  std::vector<std::pair<std::string, Promise<Fence>>> held;
  {
    Lock lock(mutex_);
    verdict_ = verdict;
    held.swap(held_claims_);
  }
  for (auto& [name, promise] : held) {
    ClaimWhenReleased(std::move(name))
        .Then([promise =
                   std::move(promise)](absl::StatusOr<Fence> fence) mutable {
          promise.Set(std::move(fence));
        });
  }
}

Future<StoreContent> Engine::Read(StoreRead read) {
  ReadJob job{.read = std::move(read)};
  Future<StoreContent> content = job.content.emplace().GetFuture();
  PushRead(std::move(job));
  return content;
}

void Engine::PushRead(ReadJob job) {
  if (reads_.Push(job)) return;
  job.content ? job.content->Set(Closed()) : job.called(Closed());
}

void Engine::RunWrites(std::vector<WriteJob>& jobs) {
  if (jobs.empty()) return Probe();
  write_link_.BeginBatch();
  std::vector<WriteJob*> claims;
  std::vector<WriteJob*> writes;
  for (WriteJob& job : jobs) (job.claimed ? claims : writes).push_back(&job);
  while (!writes.empty()) RunCommit(writes);
  if (!claims.empty()) RunClaims(claims);
}

void Engine::RunCommit(std::vector<WriteJob*>& jobs) {
  std::vector<StoreWrite> writes;
  std::vector<WriteJob*> taken;
  // Two streams with one hash merely go in separate commits.
  absl::flat_hash_set<size_t> streams;
  const size_t most = std::min(jobs.size(), kMaxCommitWrites);
  writes.reserve(most);
  streams.reserve(most);
  size_t bytes = 0;
  std::erase_if(jobs, [&](WriteJob* job) {
    const StreamId& stream = job->write.stream;
    if (writes.size() == most || bytes >= kMaxCommitBytes ||
        !streams.insert(absl::HashOf(stream.type, stream.id)).second) {
      return false;
    }
    bytes += BytesOf(job->write);
    writes.push_back(std::move(job->write));
    taken.push_back(job);
    return true;
  });

  const Instant start = BootTime();
  const Committed committed = Commit(write_link_, standing_, writes);
  commit_times_.Record(BootTime() - start);
  standing_.SetHealth(committed.store);
  if (committed.store.ok()) {
    in_doubt_ = false;
  } else if (OutcomeOf(committed.writes.front()) == Outcome::kUnknown) {
    in_doubt_ = true;
  }
  auto later = synchronous_ || taken.size() < kLargeCommit
                   ? nullptr
                   : std::make_unique<Acknowledgement>();
  for (size_t i = 0; i < taken.size(); ++i) {
    const absl::Status& status = committed.writes[i];
    if (status.ok()) {
      events_.fetch_add(writes[i].events.size(), std::memory_order_relaxed);
    } else {
      failed_writes_.fetch_add(1, std::memory_order_relaxed);
    }
    later&& status.ok() ? later->callbacks.push_back(std::move(taken[i]->done))
                        : taken[i]->done(status);
  }
  if (!later) return;
  later->writes = std::move(writes);
  system_->Post(later.release());
}

void Engine::RunClaims(const std::vector<WriteJob*>& jobs) {
  std::vector<std::string> names;
  std::vector<WriteJob*> taken;
  std::vector<WriteJob*> repeated;
  absl::flat_hash_set<std::string> distinct;
  for (WriteJob* job : jobs) {
    const bool first = distinct.insert(job->write.fence.name).second;
    (first ? taken : repeated).push_back(job);
    if (first) names.push_back(job->write.fence.name);
  }
  absl::StatusOr<std::vector<uint64_t>> epochs;
  const absl::Status status = write_link_.Call([&](JournalStore& store) {
    return (epochs = store.Claim(names)).status();
  });
  standing_.SetHealth(status);
  if (status.ok()) in_doubt_ = false;
  for (size_t i = 0; i < taken.size(); ++i) {
    Promise<Fence>& claimed = *taken[i]->claimed;
    status.ok() ? claimed.Set(Fence{names[i], (*epochs)[i]})
                : claimed.Set(status);
  }
  if (!repeated.empty()) RunClaims(repeated);
}

// Keeps the health true while nothing is written.
void Engine::Probe() {
  const bool was_full = absl::IsResourceExhausted(standing_.health());
  const auto probe = [&](JournalStore& store) {
    if (!was_full) return standing_.Verify(store);
    return store.Claim(std::vector<std::string>{kProbeFence}).status();
  };
  // A connection may have broken while it lay idle.
  absl::Status status = write_link_.TryOnce(probe);
  if (!status.ok() && standing_.health().ok()) {
    status = write_link_.TryOnce(probe);
  }
  standing_.SetHealth(status);
}

void Engine::RunReads(std::vector<ReadJob>& jobs) {
  read_link_.BeginBatch();
  std::vector<StoreRead> reads;
  std::vector<Promise<StoreContent>> promises;
  const auto flush = [&] {
    absl::StatusOr<std::vector<StoreContent>> contents;
    const absl::Status status = read_link_.Call([&](JournalStore& store) {
      return (contents = store.Read(standing_.mark(), reads)).status();
    });
    for (size_t i = 0; i < promises.size(); ++i) {
      status.ok() ? promises[i].Set(std::move((*contents)[i]))
                  : promises[i].Set(status);
    }
    reads.clear();
    promises.clear();
  };
  for (ReadJob& job : jobs) {
    if (!job.content) continue;
    reads.push_back(std::move(job.read));
    promises.push_back(*std::move(job.content));
    if (reads.size() == kMaxBatchReads) flush();
  }
  if (!reads.empty()) flush();

  for (ReadJob& job : jobs) {
    if (!job.call) continue;
    job.called(read_link_.Call([&](JournalStore& store) {
      const absl::Status status = job.call(store);
      return status.ok() ? standing_.Verify(store) : status;
    }));
  }
}

void Engine::Orphan(const std::shared_ptr<StreamWriter>& writer) {
  std::pair key(writer->stream().type, writer->stream().id);
  {
    Lock lock(mutex_);
    orphans_[key] = writer;
  }
  // The writer holds this engine.
  writer->WhenStored([this, writer, key](const absl::Status&) {
    Lock lock(mutex_);
    const auto found = orphans_.find(key);
    if (found != orphans_.end() && found->second == writer) {
      orphans_.erase(found);
    }
  });
}

Future<Done> Engine::AwaitOrphan(const StreamId& stream) {
  std::shared_ptr<StreamWriter> orphan;
  {
    Lock lock(mutex_);
    const auto found = orphans_.find({stream.type, stream.id});
    if (found != orphans_.end()) orphan = found->second;
  }
  return orphan ? orphan->Stored() : Settled<Done>(Done{});
}

Future<Fence> Engine::AwaitDoubtfulWrites() {
  return in_doubt_ ? Claim(kProbeFence) : Settled<Fence>(Fence());
}

void Engine::CountRecovery(bool succeeded, Duration took) {
  if (succeeded) {
    recovery_times_.Record(took);
  } else {
    failed_recoveries_.fetch_add(1, std::memory_order_relaxed);
  }
}

void Engine::WriteMetrics(MetricWriter& out) const {
  out.Gauge("troupe_journal_up", "Whether the store works.",
            standing_.health().ok());
  out.Counter("troupe_journal_events_total", "Events stored.", events_);
  out.Counter("troupe_journal_failed_writes_total",
              "Writes that were refused, or whose outcome is unknown.",
              failed_writes_);
  out.Histogram("troupe_journal_commit_seconds",
                "How long a commit took, with all the writes that shared it.",
                commit_times_);
  out.Histogram("troupe_journal_recovery_seconds",
                "How long an actor took to recover, with its wait for a turn.",
                recovery_times_);
  out.Counter("troupe_journal_failed_recoveries_total",
              "Recoveries that failed.", failed_recoveries_);
  out.Gauge("troupe_journal_recoveries", "Actors that are recovering.",
            recoveries_->running(), {{"state", "running"}});
  out.Gauge("troupe_journal_recoveries", "Actors that are recovering.",
            recoveries_->waiting(), {{"state", "waiting"}});
}

}  // namespace troupe::persistence
