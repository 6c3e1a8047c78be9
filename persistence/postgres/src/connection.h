#ifndef TROUPE_PERSISTENCE_POSTGRES_SRC_CONNECTION_H_
#define TROUPE_PERSISTENCE_POSTGRES_SRC_CONNECTION_H_

#include <libpq-fe.h>

#include <cstdint>
#include <initializer_list>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace troupe::postgres {

// No error repeats any part of `url`.
absl::Status CheckUrl(const std::string& url);

// An int8, in the binary form that all values here take.
std::string Int8(uint64_t value);

// An int8[] or a bytea[], as a parameter.
class Array {
 public:
  static Array OfNumbers();
  static Array OfBytes();

  void Add(uint64_t number);
  void Add(std::string_view bytes);

  std::string_view Finish();

 private:
  explicit Array(Oid element_type);

  std::string bytes_;
  uint32_t count_ = 0;
};

// Takes the elements of a one-dimensional array in turn. NULL has none.
class Elements {
 public:
  explicit Elements(std::string_view array);

  size_t left() const { return left_; }
  std::string_view TakeBytes();
  uint64_t TakeNumber();

 private:
  std::string_view rest_;
  size_t left_ = 0;
};

class Rows {
 public:
  explicit Rows(PGresult* result) : result_(result, &PQclear) {}

  const PGresult* get() const { return result_.get(); }
  int size() const { return PQntuples(get()); }
  bool IsNull(int row, int column) const {
    return PQgetisnull(get(), row, column);
  }
  // NULL reads as empty, or as 0.
  std::string_view Bytes(int row, int column) const;
  uint64_t Number(int row, int column) const;  // Of an int8.

 private:
  std::unique_ptr<PGresult, decltype(&PQclear)> result_;
};

// Blocking, with a timeout. A missing schema, table or function gives NotFound,
// and a duplicate key gives AlreadyExists. Not thread-safe.
class Connection {
 public:
  static absl::StatusOr<Connection> Open(const std::string& url);

  // Runs statements as one transaction, and gives the last one's rows as text.
  absl::StatusOr<Rows> Run(const std::string& statements);

  // Runs one statement, with binary parameters and rows. It is prepared at its
  // first use and known by its address, so it must be a constant.
  absl::StatusOr<Rows> Call(const char* statement,
                            std::initializer_list<std::string_view> parameters);

  // "PostgreSQL at HOST:PORT".
  const std::string& name() const { return name_; }

 private:
  explicit Connection(PGconn* connection)
      : connection_(connection, &PQfinish) {}

  // `sent` is what a PQsend function gave.
  absl::StatusOr<Rows> Await(int sent);
  absl::Status AwaitResult();
  absl::Status ErrorIn(const PGresult* result) const;
  absl::Status Broken(std::string_view cause) const;

  std::unique_ptr<PGconn, decltype(&PQfinish)> connection_;
  std::string name_ = "PostgreSQL";
  std::map<const char*, std::string> prepared_;  // Their names.
};

}  // namespace troupe::postgres

#endif  // TROUPE_PERSISTENCE_POSTGRES_SRC_CONNECTION_H_
