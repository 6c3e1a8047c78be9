// A thin layer over SQLite's C API. Its errors are thrown, as StatusError.
#ifndef TROUPE_PERSISTENCE_SQLITE_SRC_DATABASE_H_
#define TROUPE_PERSISTENCE_SQLITE_SRC_DATABASE_H_

#include <sqlite3.h>

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

namespace troupe::sqlite {

class Database {
 public:
  // `name` is a path, or with `uri` one of SQLite's URIs.
  Database(const std::string& name, bool uri);

  void Execute(const char* sql);
  [[noreturn]] void Throw(int code) const;
  sqlite3* get() const { return handle_.get(); }

 private:
  struct Close {
    void operator()(sqlite3* handle) const { sqlite3_close_v2(handle); }
  };

  const std::string name_;
  std::unique_ptr<sqlite3, Close> handle_;
};

// The results of one run of a statement.
class Rows {
 public:
  Rows(const Database& database, sqlite3_stmt* statement)
      : database_(database), statement_(statement) {}
  Rows(const Rows&) = delete;
  Rows& operator=(const Rows&) = delete;
  ~Rows() { sqlite3_reset(statement_); }

  bool Next() {
    const int code = sqlite3_step(statement_);
    if (code != SQLITE_ROW && code != SQLITE_DONE) database_.Throw(code);
    return code == SQLITE_ROW;
  }

  uint64_t Number(int column) const {
    return sqlite3_column_int64(statement_, column);
  }
  std::string Bytes(int column) const {
    const auto* bytes =
        static_cast<const char*>(sqlite3_column_blob(statement_, column));
    return {bytes, bytes + sqlite3_column_bytes(statement_, column)};
  }

 private:
  const Database& database_;
  sqlite3_stmt* const statement_;
};

// Prepared at its first use. Strings are bound as blobs, and are not copied.
class Statement {
 public:
  Statement(const Database& database, const char* sql)
      : database_(database), sql_(sql) {}
  Statement(const Statement&) = delete;
  Statement& operator=(const Statement&) = delete;
  ~Statement() { sqlite3_finalize(statement_); }

  template <class... Values>
  Rows Query(const Values&... values) {
    if (statement_ == nullptr) Prepare();
    [[maybe_unused]] int index = 0;
    (Bind(++index, values), ...);
    return Rows(database_, statement_);
  }

  template <class... Values>
  void Run(const Values&... values) {
    Query(values...).Next();
  }

 private:
  void Prepare();
  void Bind(int index, uint64_t number);
  void Bind(int index, std::string_view bytes);

  const Database& database_;
  const char* const sql_;
  sqlite3_stmt* statement_ = nullptr;
};

}  // namespace troupe::sqlite

#endif  // TROUPE_PERSISTENCE_SQLITE_SRC_DATABASE_H_
