#include "troupe/persistence/journal.h"

#include <map>
#include <utility>

#include "persistence/src/engine.h"
#include "persistence/src/record.h"
#include "troupe/core/settled.h"

namespace troupe {
namespace {

using persistence::Engine;

// The open journal of each system.
struct Registry {
  Mutex mutex;
  std::map<const void*, std::weak_ptr<Engine>> journals ABSL_GUARDED_BY(mutex);
};

Registry& TheRegistry() {
  static auto* const registry = new Registry;
  return *registry;
}

StreamId NotesStream() { return {"$notes", "all"}; }

}  // namespace

absl::StatusOr<Journal> Journal::Open(ActorSystem& system,
                                      StoreConnector connect,
                                      JournalOptions options) {
  if (options.max_recoveries == 0) {
    return absl::InvalidArgumentError("max_recoveries must be at least 1");
  }
  const auto engine = std::make_shared<Engine>(system, connect, options);
  if (absl::Status opened = engine->Open(); !opened.ok()) return opened;
  std::shared_ptr<Engine> handle(engine.get(),
                                 [owner = engine](Engine*) mutable {
                                   std::exchange(owner, nullptr)->Close();
                                 });

  Registry& registry = TheRegistry();
  Lock lock(registry.mutex);
  std::erase_if(registry.journals,
                [](const auto& entry) { return entry.second.expired(); });
  if (!registry.journals.emplace(&system.runtime(), handle).second) {
    return absl::AlreadyExistsError("this actor system has a journal already");
  }
  return Journal(std::move(handle));
}

absl::StatusOr<Journal> Journal::Of(const ActorSystem& system) {
  Registry& registry = TheRegistry();
  Lock lock(registry.mutex);
  if (const auto found = registry.journals.find(&system.runtime());
      found != registry.journals.end()) {
    if (auto handle = found->second.lock()) return Journal(std::move(handle));
  }
  return absl::FailedPreconditionError(
      "this actor system has no journal: set journal.url, or call "
      "Journal::Open");
}

std::shared_ptr<Engine> Journal::engine() const {
  return engine_->shared_from_this();
}

absl::Status Journal::Health() const { return engine_->standing().health(); }
StoreMark Journal::Mark() const { return engine_->standing().mark(); }

Future<Fence> Journal::Claim(std::string name) const {
  return engine_->ClaimWhenReleased(std::move(name));
}

void Journal::HoldClaims() const { engine_->HoldClaims(); }

void Journal::ReleaseClaims(const absl::Status& verdict) const {
  engine_->ReleaseClaims(verdict);
}

Future<std::vector<std::string>> Journal::Types() const {
  return engine_->Query<std::vector<std::string>>([](JournalStore& store) {
    auto types = store.ReadTypes();
    if (types.ok()) {
      std::erase_if(*types, [](const std::string& type) {
        return type.starts_with(persistence::kOwnTypePrefix);
      });
    }
    return types;
  });
}

Future<Done> Journal::WriteNote(std::string key, std::string value) const {
  const absl::Status fits = persistence::CheckEntry("a note's", key, value);
  if (!fits.ok()) return Settled<Done>(fits);
  StoreWrite write{.stream = NotesStream()};
  if (value.empty()) {
    write.delete_entries.push_back(std::move(key));
  } else {
    write.put_entries.push_back({std::move(key), persistence::Framed(value)});
    persistence::Sealer(write.stream).SealEntry(write.put_entries.back());
  }
  Promise<Done> promise;
  Future<Done> done = promise.GetFuture();
  engine_->Write(std::move(write), persistence::Settling(std::move(promise)));
  return done;
}

Future<std::string> Journal::ReadNote(std::string key) const {
  return engine_->Query<std::string>([key = std::move(key)](JournalStore& store)
                                         -> absl::StatusOr<std::string> {
    const StoreRead read{
        .stream = NotesStream(), .first_key = key, .max_entries = 1};
    const auto contents = store.Read({}, {&read, 1});
    if (!contents.ok()) return contents.status();
    const std::vector<StoreEntry>& entries = contents->front().entries;
    if (entries.empty() || entries[0].key != key) return "";
    const auto note = persistence::Sealer(read.stream).OpenEntry(entries[0]);
    if (!note.ok()) return note.status();
    return std::string(*note);
  });
}

}  // namespace troupe
