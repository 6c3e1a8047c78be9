#include "persistence/src/link.h"

#include <algorithm>
#include <thread>

namespace troupe::persistence {
namespace {

constexpr Duration kDialInterval = std::chrono::milliseconds(25);

}  // namespace

StoreMark Standing::mark() const {
  Lock lock(mutex_);
  return mark_;
}

void Standing::Advance(uint64_t commits) {
  Lock lock(mutex_);
  mark_.commits = std::max(mark_.commits, commits);
}

absl::Status Standing::Verify(JournalStore& store) {
  // Taken first, since another connection may advance it during the call.
  const StoreMark seen = mark();
  const absl::StatusOr<StoreMark> now = store.Mark();
  if (!now.ok()) return now.status();
  if (absl::Status same = CheckMark(seen, *now); !same.ok()) return same;
  Lock lock(mutex_);
  mark_ = {now->identity, std::max(mark_.commits, now->commits)};
  return absl::OkStatus();
}

absl::Status Standing::health() const {
  Lock lock(mutex_);
  return health_;
}

void Standing::SetHealth(const absl::Status& health) {
  {
    Lock lock(mutex_);
    if (std::exchange(health_, health).code() == health.code()) return;
  }
  if (health.ok()) {
    log_.Write(LogLevel::kInfo, "journal", "the store works again");
  } else {
    log_.Write(LogLevel::kError, "journal", std::string(health.message()));
  }
}

bool IsRefusal(const absl::Status& error) {
  return absl::IsResourceExhausted(error) || absl::IsDataLoss(error);
}

absl::Status Link::Connect() {
  if (failing_since_) std::this_thread::sleep_for(next_dial_ - BootTime());
  next_dial_ = BootTime() + kDialInterval;
  absl::StatusOr<std::unique_ptr<JournalStore>> store = connect_();
  if (!store.ok()) return store.status();
  store_ = *std::move(store);
  return standing_.Verify(*store_);
}

absl::Status Link::TryOnce(absl::FunctionRef<absl::Status(JournalStore&)> use) {
  absl::Status status = store_ ? absl::OkStatus() : Connect();
  if (status.ok()) status = use(*store_);
  if (status.ok()) {
    failing_since_.reset();
  } else {
    store_ = nullptr;
    if (!failing_since_) failing_since_ = BootTime();
  }
  return status;
}

absl::Status Link::Call(absl::FunctionRef<absl::Status(JournalStore&)> use) {
  if (!gave_up_.ok()) return gave_up_;
  while (true) {
    // An old connection that fails earns a new one, however little patience.
    const bool fresh = store_ == nullptr;
    absl::Status status = TryOnce(use);
    if (status.ok() || IsRefusal(status) ||
        (fresh && BootTime() - *failing_since_ >= patience_)) {
      if (absl::IsUnavailable(status)) gave_up_ = status;
      return status;
    }
  }
}

}  // namespace troupe::persistence
