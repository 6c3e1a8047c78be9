#ifndef TROUPE_PERSISTENCE_SQLITE_SRC_FILE_H_
#define TROUPE_PERSISTENCE_SQLITE_SRC_FILE_H_

#include <optional>
#include <string>

#include "persistence/sqlite/src/database.h"

namespace troupe::sqlite {

// A connection to a journal's database: its layout, its transactions and its
// write-ahead log. Errors are thrown, as StatusError.
class File {
 public:
  // Rolls back unless it is committed.
  class Transaction {
   public:
    Transaction(File& file, bool writes);
    Transaction(const Transaction&) = delete;
    Transaction& operator=(const Transaction&) = delete;
    ~Transaction();

    void Commit();

   private:
    File& file_;
  };

  // Sets up an empty database. `name` is a path, or a URI for one in memory.
  File(std::string name, bool in_memory);

  const Database& database() const { return database_; }

  // Whether its path now leads elsewhere, so that what is written is lost.
  bool WasReplaced() const;

 private:
  void SetUp();
  bool HasLayout();
  void Checkpoint();

  const std::string name_;
  const bool in_memory_;
  Database database_;
  Statement begin_read_{database_, "BEGIN"};
  Statement begin_write_{database_, "BEGIN IMMEDIATE"};
  Statement commit_{database_, "COMMIT"};
  std::optional<Database> lock_holder_;
  int log_pages_ = 0;
  int last_commit_pages_ = 0;
};

}  // namespace troupe::sqlite

#endif  // TROUPE_PERSISTENCE_SQLITE_SRC_FILE_H_
