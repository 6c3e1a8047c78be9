#ifndef TROUPE_PERSISTENCE_CONFORMANCE_SRC_CLIENT_H_
#define TROUPE_PERSISTENCE_CONFORMANCE_SRC_CLIENT_H_

#include <memory>
#include <source_location>
#include <string>
#include <utility>
#include <vector>

#include "gtest/gtest.h"
#include "troupe/persistence/store.h"

namespace troupe::conformance {

// An error fails the test, and gives an empty value.
template <class T>
T Must(absl::StatusOr<T> result,
       std::source_location where = std::source_location::current()) {
  if (result.ok()) return *std::move(result);
  ADD_FAILURE_AT(where.file_name(), where.line()) << result.status();
  return {};
}

// A stream of the type "t".
StreamId Stream(std::string id);

StoreWrite Append(StreamId stream, uint64_t expected,
                  const std::vector<std::string>& events,
                  const std::vector<std::string>& tags = {});

// A connection whose calls must succeed, and which follows short pages.
class Client {
 public:
  // Throws if it cannot connect.
  explicit Client(const StoreConnector& connect);

  JournalStore* operator->() { return store_.get(); }

  Fence Claim(const std::string& name);
  std::vector<WriteVerdict> CommitAll(const std::vector<StoreWrite>& writes);
  WriteVerdict Commit(const StoreWrite& write);

  std::vector<StoreContent> ReadAll(const std::vector<StoreRead>& reads);
  StoreContent Read(const StoreRead& read);
  // The newest snapshot, all later events and all entries, as Show gives them.
  std::string Dump(const StreamId& stream);

  // These also check that offsets rise.
  std::vector<ListedStream> Streams(uint64_t after = 0, size_t page = 1000);
  std::vector<TaggedRecord> Tagged(const std::string& tag, uint64_t after = 0,
                                   size_t page = 1000);

 private:
  void Complete(const StoreRead& read, StoreContent& content);

  std::unique_ptr<JournalStore> store_;
  StoreMark seen_;
};

}  // namespace troupe::conformance

#endif  // TROUPE_PERSISTENCE_CONFORMANCE_SRC_CLIENT_H_
