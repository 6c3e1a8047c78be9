#ifndef TROUPE_CLUSTER_SRC_DATA_EDITOR_H_
#define TROUPE_CLUSTER_SRC_DATA_EDITOR_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "cluster/src/data/store.h"

namespace troupe::data {

// Who writes, and when.
struct Author {
  Dot last;  // The dot that it used last.
  int64_t wall_us = 0;
  size_t max_entry_bytes = 0;
};

// Reads and changes one slot of a store. What it has not committed is undone
// when it is destroyed.
class Editor {
 public:
  // With no author, a change throws.
  Editor(Store& store, std::string slot, Author* author)
      : store_(store), slot_(std::move(slot)), author_(author) {}
  Editor(const Editor&) = delete;
  Editor& operator=(const Editor&) = delete;
  ~Editor();

  const Store& store() const { return store_; }
  const Store::Value& value() const { return store_.At(slot_); }
  const Author& author() const;

  // The entries whose paths start with `prefix`, with their payloads parsed.
  std::vector<std::pair<Dot, v1::DataCell>> Read(
      const std::string& prefix) const;
  void Put(std::string path, std::string payload);
  void Erase(Dot live);
  void EraseUnder(const std::string& prefix);

  // Adds the dots of what came and went to `changed`.
  void Commit(DotSet& changed, Store::Observer observer);

 private:
  Store& store_;
  const std::string slot_;
  Author* const author_;
  std::vector<std::string>
      added_;  // Paths. Their dots follow the author's last.
  std::vector<Entry> erased_;
};

}  // namespace troupe::data

#endif  // TROUPE_CLUSTER_SRC_DATA_EDITOR_H_
