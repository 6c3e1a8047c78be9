#include "persistence/sqlite/src/file.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "troupe/core/status_error.h"
#include "troupe/persistence/store.h"

namespace troupe::sqlite {
namespace {

constexpr uint64_t kApplicationId = 0x54727065;  // "Trpe"
constexpr uint64_t kLayoutVersion = 1;

constexpr char kLayout[] = R"(
CREATE TABLE store (identity BLOB NOT NULL, commits INTEGER NOT NULL,
                    last_tag INTEGER NOT NULL);
CREATE TABLE fences (name BLOB PRIMARY KEY, epoch INTEGER NOT NULL)
  WITHOUT ROWID;
CREATE TABLE streams (stream INTEGER PRIMARY KEY, type BLOB NOT NULL,
                      id BLOB NOT NULL, highest INTEGER NOT NULL,
                      UNIQUE (type, id));
CREATE TABLE listing (position INTEGER PRIMARY KEY, stream INTEGER NOT NULL);
CREATE TABLE events (stream INTEGER, sequence INTEGER, record BLOB NOT NULL,
                     PRIMARY KEY (stream, sequence)) WITHOUT ROWID;
CREATE TABLE snapshots (stream INTEGER, sequence INTEGER, record BLOB NOT NULL,
                        PRIMARY KEY (stream, sequence));
CREATE TABLE entries (stream INTEGER, key BLOB, record BLOB NOT NULL,
                      PRIMARY KEY (stream, key)) WITHOUT ROWID;
CREATE TABLE tags (tag BLOB, position INTEGER, stream INTEGER NOT NULL,
                   sequence INTEGER NOT NULL, PRIMARY KEY (tag, position))
  WITHOUT ROWID;
CREATE INDEX tags_by_event ON tags (stream, sequence);
)";

// A short log is soon reused, which makes its syncs cheap. A long one lets many
// large commits to the same pages be copied back as one.
constexpr int kShortestLogPages = 1000;
constexpr int kLongestLogPages = 16'000;
constexpr int kCommitsPerCheckpoint = 16;

[[noreturn]] void Refuse(const std::string& name, const std::string& cause) {
  throw StatusError(absl::FailedPreconditionError(name + " " + cause));
}

}  // namespace

File::Transaction::Transaction(File& file, bool writes) : file_(file) {
  (writes ? file_.begin_write_ : file_.begin_read_).Run();
}

File::Transaction::~Transaction() {
  sqlite3* handle = file_.database_.get();
  if (sqlite3_get_autocommit(handle) == 0) {
    sqlite3_exec(handle, "ROLLBACK", nullptr, nullptr, nullptr);
  }
}

void File::Transaction::Commit() {
  file_.commit_.Run();
  if (file_.log_pages_ >=
      std::clamp(file_.last_commit_pages_ * kCommitsPerCheckpoint,
                 kShortestLogPages, kLongestLogPages)) {
    file_.Checkpoint();
  }
}

File::File(std::string name, bool in_memory)
    : name_(std::move(name)),
      in_memory_(in_memory),
      database_(name_, in_memory) {
  const bool has_layout = HasLayout();
  if (!in_memory_) {
    Statement mode(database_, "PRAGMA journal_mode = WAL");
    if (Rows rows = mode.Query(); !rows.Next() || rows.Bytes(0) != "wal") {
      Refuse(name_, "cannot have a write-ahead log: put it on a local disk");
    }
    database_.Execute(
        "PRAGMA synchronous = FULL; PRAGMA cache_size = -32768;"
        "PRAGMA journal_size_limit = 134217728");
    // This also turns SQLite's own checkpoints off.
    const auto on_commit = [](void* self, sqlite3*, const char*, int pages) {
      File& file = *static_cast<File*>(self);
      file.last_commit_pages_ = pages - std::exchange(file.log_pages_, pages);
      return SQLITE_OK;
    };
    sqlite3_wal_hook(database_.get(), on_commit, this);
  }
  if (!has_layout) SetUp();
}

bool File::HasLayout() {
  Statement ask(
      database_,
      "SELECT application_id, user_version, (SELECT count(*) FROM "
      "sqlite_schema) FROM pragma_application_id, pragma_user_version");
  Rows rows = ask.Query();
  rows.Next();
  if (rows.Number(2) == 0) return false;
  if (rows.Number(0) != kApplicationId) {
    Refuse(name_, "is a database, but not one of Troupe's journals");
  }
  if (rows.Number(1) != kLayoutVersion) {
    Refuse(name_, absl::StrCat("has layout ", rows.Number(1),
                               ", which needs a newer release of Troupe"));
  }
  return true;
}

void File::SetUp() {
  Transaction transaction(*this, /*writes=*/true);
  if (HasLayout()) return;  // Another process was first.
  database_.Execute(absl::StrCat(kLayout,
                                 "PRAGMA application_id = ", kApplicationId,
                                 "; PRAGMA user_version = ", kLayoutVersion)
                        .c_str());
  Statement(database_, "INSERT INTO store VALUES (?, 0, 0)")
      .Run(NewStoreIdentity());
  transaction.Commit();
}

bool File::WasReplaced() const {
  int moved = 0;
  sqlite3_file_control(database_.get(), "main", SQLITE_FCNTL_HAS_MOVED, &moved);
  return moved != 0;
}

// Some releases of SQLite can lose a commit that meets a checkpoint. So a
// second connection keeps all writers out meanwhile.
void File::Checkpoint() {
  try {
    if (!lock_holder_) lock_holder_.emplace(name_, in_memory_);
    lock_holder_->Execute("BEGIN IMMEDIATE");
    sqlite3_wal_checkpoint_v2(database_.get(), nullptr,
                              SQLITE_CHECKPOINT_PASSIVE, nullptr, nullptr);
    lock_holder_->Execute("ROLLBACK");
    log_pages_ = 0;
  } catch (const StatusError&) {
    // The commit stands, and the next one tries again.
    lock_holder_.reset();
  }
}

}  // namespace troupe::sqlite
