#ifndef TROUPE_CLUSTER_SRC_DATA_DATABASE_H_
#define TROUPE_CLUSTER_SRC_DATA_DATABASE_H_

#include <cstddef>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "cluster/src/data/editor.h"
#include "cluster/src/data/store.h"
#include "troupe/cluster/data_types.h"

namespace troupe::data {

// What has happened to a key.
struct Change {
  // Past a limit it forgets the members, and sets `whole`.
  void Add(std::string member);

  std::set<std::string> members;
  size_t bytes = 0;
  bool whole = false;
  bool deleted = false;
};
using Changes = std::map<std::string, Change>;

// A store with the rules of keys: their types and their deletion. It notes what
// changes, for the other replicas and for subscribers. Not thread-safe.
class Database {
 public:
  using Reader = absl::FunctionRef<void(const std::string& type, Place)>;

  const Store& store() const { return store_; }
  Author& author() { return author_; }

  // An empty `type` matches any.
  absl::Status Read(std::string_view key, std::string_view type, Reader reader);
  absl::Status Update(std::string_view key, std::string_view type,
                      absl::FunctionRef<void(Place)> change);
  absl::Status Delete(std::string_view key);
  // Changes a slot, with no rules.
  void Edit(std::string slot, absl::FunctionRef<void(Editor&)> change);

  void Merge(const v1::DataDelta& delta);

  // The dots that local changes have touched since the last call.
  DotSet TakeUnsent() { return std::exchange(unsent_, {}); }
  bool has_unsent() const { return !unsent_.empty(); }

  // TakeChanges reports only watched keys.
  void Watch(const std::string& key) { watched_.insert(key); }
  void Unwatch(const std::string& key) { watched_.erase(key); }
  Changes TakeChanges();

 private:
  absl::Status Check(std::string_view key, std::string_view type) const;
  void Note(std::string_view slot, std::string_view path);
  void EraseIfDeleted(std::string_view key);

  Store store_;
  Author author_;
  DotSet unsent_;
  std::set<std::string, std::less<>> watched_;
  Changes changes_;
};

}  // namespace troupe::data

#endif  // TROUPE_CLUSTER_SRC_DATA_DATABASE_H_
