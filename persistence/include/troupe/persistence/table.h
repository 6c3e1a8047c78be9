#ifndef TROUPE_PERSISTENCE_TABLE_H_
#define TROUPE_PERSISTENCE_TABLE_H_

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "troupe/core/future.h"
#include "troupe/persistence/journal.h"

namespace troupe {

namespace persistence {
class StreamWriter;
}  // namespace persistence

struct OpenedTable;

// A small durable map in the journal, with one writer at a time: for reminders,
// queues and the offsets of read models. Thread-safe and copyable.
//
// Changes are stored in the order of the calls, and need not wait for each
// other. Once one has failed, all later ones fail: open the table again to
// learn what it holds.
class JournalTable {
 public:
  // A key with no value is erased.
  using Changes = std::map<std::string, std::optional<std::string>>;

  // Reads the whole table. With no fence, it first claims one of the table's
  // own, so that whoever opened it before can write no more.
  static Future<OpenedTable> Open(const Journal& journal, std::string name,
                                  Fence fence = {});

  // All of them or none. A key has up to 2 KiB, and a value up to 64 MiB.
  Future<Done> Change(Changes changes) const;

  Future<Done> Put(std::string key, std::string value) const {
    return Change({{std::move(key), std::move(value)}});
  }
  Future<Done> Erase(std::string key) const {
    return Change({{std::move(key), std::nullopt}});
  }

  // For Troupe's own modules.
  explicit JournalTable(std::shared_ptr<persistence::StreamWriter> writer)
      : writer_(std::move(writer)) {}

 private:
  std::shared_ptr<persistence::StreamWriter> writer_;
};

struct OpenedTable {
  JournalTable table;
  std::map<std::string, std::string> rows;  // As they were when it was opened.
};

}  // namespace troupe

#endif  // TROUPE_PERSISTENCE_TABLE_H_
