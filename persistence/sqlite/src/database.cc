#include "persistence/sqlite/src/database.h"

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <system_error>
#include <thread>

#include "absl/strings/str_cat.h"
#include "troupe/core/status_error.h"
#include "troupe/core/time.h"
#include "troupe/persistence/store.h"

namespace troupe::sqlite {
namespace {

// SQLite's own handler sleeps for up to 100 ms at a time, during which a busy
// process takes the lock again and again.
int WaitWhileBusy(void*, int waits) {
  thread_local Instant start;
  if (waits == 0) start = BootTime();
  const Duration waited = BootTime() - start;
  if (waited >= std::chrono::seconds(3)) return 0;
  // After so long, the holder is stuck rather than busy.
  const bool stuck = waited >= std::chrono::milliseconds(250);
  std::this_thread::sleep_for(std::chrono::microseconds(stuck ? 2000 : 200));
  return 1;
}

absl::StatusCode CodeOf(int code, int system_error) {
  const bool no_room =
      system_error == ENOSPC || system_error == EDQUOT || system_error == EFBIG;
  // A write that fails leaves no commit behind. A sync that fails may.
  if (code == SQLITE_FULL || (code == SQLITE_IOERR_WRITE && no_room)) {
    return absl::StatusCode::kResourceExhausted;
  }
  switch (code & 0xff) {
    case SQLITE_CORRUPT:
    case SQLITE_NOTADB:
      return absl::StatusCode::kDataLoss;
    case SQLITE_CANTOPEN:
    case SQLITE_READONLY:
      return absl::StatusCode::kFailedPrecondition;
    default:
      return absl::StatusCode::kUnavailable;
  }
}

}  // namespace

Database::Database(const std::string& name, bool uri) : name_(name) {
  sqlite3* handle = nullptr;
  const int code =
      sqlite3_open_v2(name.c_str(), &handle,
                      SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE |
                          SQLITE_OPEN_NOMUTEX | (uri ? SQLITE_OPEN_URI : 0),
                      nullptr);
  handle_.reset(handle);
  if (code != SQLITE_OK) Throw(code);
  sqlite3_extended_result_codes(handle, 1);
  sqlite3_busy_handler(handle, WaitWhileBusy, nullptr);
}

void Database::Execute(const char* sql) {
  const int code = sqlite3_exec(get(), sql, nullptr, nullptr, nullptr);
  if (code != SQLITE_OK) Throw(code);
}

void Database::Throw(int code) const {
  const int kind = code & 0xff;
  const int system_error = kind == SQLITE_IOERR || kind == SQLITE_CANTOPEN
                               ? sqlite3_system_errno(get())
                               : 0;
  std::string text = absl::StrCat(name_, ": ", sqlite3_errmsg(get()));
  if (system_error != 0) {
    absl::StrAppend(&text, ": ", std::system_category().message(system_error));
  }
  throw StatusError(absl::Status(CodeOf(code, system_error), text));
}

void Statement::Prepare() {
  const int code =
      sqlite3_prepare_v3(database_.get(), sql_, -1, SQLITE_PREPARE_PERSISTENT,
                         &statement_, nullptr);
  if (code != SQLITE_OK) database_.Throw(code);
}

void Statement::Bind(int index, uint64_t number) {
  sqlite3_bind_int64(statement_, index, std::min(number, kMaxSequence));
}

void Statement::Bind(int index, std::string_view bytes) {
  // A null pointer would bind NULL.
  const int code =
      sqlite3_bind_blob64(statement_, index, bytes.empty() ? "" : bytes.data(),
                          bytes.size(), SQLITE_STATIC);
  if (code != SQLITE_OK) database_.Throw(code);
}

}  // namespace troupe::sqlite
