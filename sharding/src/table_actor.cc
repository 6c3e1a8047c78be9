#include "sharding/src/table_actor.h"

#include <utility>

#include "troupe/core/system.h"

namespace troupe::sharding {
namespace {

constexpr char kFormatKey[] = "#format";
constexpr char kFormat[] = "1";
constexpr Duration kPauseAfterWrite = std::chrono::milliseconds(50);
constexpr Duration kPauseAfterOpen = std::chrono::seconds(1);

}  // namespace

void TableActor::Open(std::string name) {
  name_ = std::move(name);
  health_ = absl::UnavailableError("the journal's table is not open");
  RunTask(On(Reopen{}));
}

Task<absl::StatusOr<OpenedTable>> TableActor::Read(std::string name) {
  const absl::StatusOr<Journal> journal = Journal::Of(System());
  if (!journal.ok()) co_return journal.status();
  absl::StatusOr<OpenedTable> opened =
      co_await JournalTable::Open(*journal, std::move(name));
  if (!opened.ok()) co_return opened;
  if (const auto format = opened->rows.extract(kFormatKey);
      format && format.mapped() != kFormat) {
    co_return absl::FailedPreconditionError(
        "it was written by a later release, in format " + format.mapped());
  }
  co_return opened;
}

Task<> TableActor::On(Reopen) {
  SetReentrant(false);
  absl::StatusOr<OpenedTable> opened = co_await Read(name_);
  SetReentrant(true);
  if (!opened.ok()) co_return Fail(opened.status(), kPauseAfterOpen);
  ++openings_;
  table_ = opened->table;
  health_ = absl::OkStatus();
  failing_ = false;
  has_format_ = !opened->rows.empty();
  OnOpened(std::move(opened->rows));
}

Task<absl::Status> TableActor::Store(JournalTable::Changes changes) {
  if (!std::exchange(has_format_, true)) changes[kFormatKey] = kFormat;
  const uint64_t opening = openings_;
  absl::Status status = (co_await table_->Change(std::move(changes))).status();
  if (!status.ok() && opening == openings_ && table_) {
    Fail(status, kPauseAfterWrite);
  }
  co_return status;
}

void TableActor::StoreUnawaited(JournalTable::Changes changes) {
  // If it fails, so does the next Store().
  if (table_) static_cast<void>(table_->Change(std::move(changes)));
}

void TableActor::Fail(absl::Status error, Duration pause) {
  // The journal reports an outage once, for all of its users.
  const bool news =
      !absl::IsUnavailable(error) && !std::exchange(failing_, true);
  table_.reset();
  health_ = absl::Status(error.code(), "the journal's table " + name_ +
                                           " is out of use for now: " +
                                           std::string(error.message()));
  if (news) Log(LogLevel::kWarning, std::string(health_.message()));
  StartTimer("reopen", Reopen{}, pause);
}

}  // namespace troupe::sharding
