#include "bench/persistence/bare.h"

#include "persistence/postgres/src/connection.h"
#include "persistence/redis/src/connection.h"
#include "persistence/sqlite/src/database.h"

namespace troupe::bench {
namespace {

const std::string& Event() {
  static const std::string event(kBareEventBytes, 'x');
  return event;
}

class BareSqlite : public BareStore {
 public:
  explicit BareSqlite(const std::string& file) : database_(file, false) {
    database_.Execute(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"
        "CREATE TABLE bare (stream INTEGER, sequence INTEGER, bytes BLOB,"
        "  PRIMARY KEY (stream, sequence)) WITHOUT ROWID");
  }

  void Append(int first_stream, int streams, int after, int events) override {
    begin_.Run();
    for (int stream = first_stream; stream < first_stream + streams; ++stream) {
      for (int i = 1; i <= events; ++i) insert_.Run(stream, after + i, Event());
    }
    commit_.Run();
  }

  size_t Read(int stream, int after, int limit) override {
    size_t bytes = 0;
    sqlite::Rows rows = select_.Query(stream, after, limit);
    while (rows.Next()) bytes += rows.Bytes(0).size();
    return bytes;
  }

 private:
  sqlite::Database database_;
  sqlite::Statement begin_{database_, "BEGIN IMMEDIATE"};
  sqlite::Statement commit_{database_, "COMMIT"};
  sqlite::Statement insert_{database_, "INSERT INTO bare VALUES (?, ?, ?)"};
  sqlite::Statement select_{database_,
                            "SELECT bytes FROM bare WHERE stream = ? AND "
                            "sequence > ? ORDER BY sequence LIMIT ?"};
};

class BareRedis : public BareStore {
 public:
  explicit BareRedis(const std::string& url)
      : connection_(redis::Connection::Open(redis::Address::Parse(url).value())
                        .value()) {}

  void Append(int first_stream, int streams, int, int events) override {
    const bool several = streams > 1;
    redis::Commands commands;
    if (several) commands.Begin(1).Add("MULTI");
    for (int stream = first_stream; stream < first_stream + streams; ++stream) {
      commands.Begin(2 + events).Add("RPUSH").Add(KeyOf(stream));
      for (int i = 0; i < events; ++i) commands.Add(Event());
    }
    if (several) commands.Begin(1).Add("EXEC");
    (void)connection_.Call(commands).value();
    for (int i = 0; several && i <= streams; ++i) {
      (void)connection_.Receive().value();
    }
  }

  size_t Read(int stream, int after, int limit) override {
    redis::Commands command;
    command.Begin(4).Add("LRANGE").Add(KeyOf(stream));
    command.Add(after).Add(after + limit - 1);
    const redis::Reply reply = connection_.Call(command).value();
    size_t bytes = 0;
    for (const redisReply* event : redis::ItemsOf(reply.get())) {
      bytes += event->len;
    }
    return bytes;
  }

 private:
  static std::string KeyOf(int stream) {
    return "bare:" + std::to_string(stream);
  }

  redis::Connection connection_;
};

class BarePostgres : public BareStore {
 public:
  explicit BarePostgres(const std::string& url)
      : connection_(postgres::Connection::Open(url).value()) {
    (void)connection_
        .Run(
            "SET enable_seqscan = off; SET enable_bitmapscan = off;"
            "SET plan_cache_mode = force_generic_plan; SET jit = off;"
            "CREATE TABLE bare (stream int8, sequence int8, bytes bytea,"
            "  PRIMARY KEY (stream, sequence))")
        .value();
  }

  void Append(int first_stream, int streams, int after, int events) override {
    auto ids = postgres::Array::OfNumbers(), sequences = ids;
    auto bytes = postgres::Array::OfBytes();
    for (int stream = first_stream; stream < first_stream + streams; ++stream) {
      for (int i = 1; i <= events; ++i) {
        ids.Add(stream);
        sequences.Add(after + i);
        bytes.Add(Event());
      }
    }
    (void)connection_
        .Call(
            "INSERT INTO bare SELECT unnest($1::int8[]), unnest($2::int8[]),"
            "  unnest($3::bytea[])",
            {ids.Finish(), sequences.Finish(), bytes.Finish()})
        .value();
  }

  size_t Read(int stream, int after, int limit) override {
    using postgres::Int8;
    const postgres::Rows rows =
        connection_
            .Call(
                "SELECT bytes FROM bare WHERE stream = $1 AND sequence > $2 "
                "ORDER BY sequence LIMIT $3",
                {Int8(stream), Int8(after), Int8(limit)})
            .value();
    size_t bytes = 0;
    for (int row = 0; row < rows.size(); ++row) {
      bytes += rows.Bytes(row, 0).size();
    }
    return bytes;
  }

 private:
  postgres::Connection connection_;
};

}  // namespace

std::unique_ptr<BareStore> BareStore::Open(test::StoreKind kind,
                                           const std::string& url) {
  if (kind == test::StoreKind::kRedis) return std::make_unique<BareRedis>(url);
  if (kind == test::StoreKind::kPostgres) {
    return std::make_unique<BarePostgres>(url);
  }
  return std::make_unique<BareSqlite>(url.substr(url.find(':') + 1) + ".bare");
}

}  // namespace troupe::bench
