#include "tests/common/faulty_store.h"

#include <memory>
#include <utility>

#include "gtest/gtest.h"
#include "tests/common/common.h"

namespace troupe::test {
namespace {

class FaultyStore final : public JournalStore {
 public:
  FaultyStore(std::unique_ptr<JournalStore> store, Faults& faults)
      : store_(std::move(store)), faults_(faults) {}

  static absl::Status Down() {
    return absl::UnavailableError("the store is down");
  }

  absl::StatusOr<StoreMark> Mark() override {
    if (faults_.down) return Down();
    return store_->Mark();
  }

  absl::StatusOr<std::vector<uint64_t>> Claim(
      std::span<const std::string> fences) override {
    if (faults_.down) return Down();
    return store_->Claim(fences);
  }

  absl::StatusOr<CommitResult> Commit(
      const StoreMark& seen, std::span<const StoreWrite> writes) override {
    if (faults_.paused) {
      ++faults_.waiting;
      EXPECT_TRUE(Eventually([this] { return !faults_.paused; }));
      --faults_.waiting;
    }
    if (faults_.down) return Down();
    ++faults_.commits;
    absl::Status status;
    if (faults_.before_commit) status = faults_.before_commit(writes);
    if (!status.ok()) return status;
    absl::StatusOr<CommitResult> result = store_->Commit(seen, writes);
    if (faults_.after_commit) status = faults_.after_commit(writes);
    if (!status.ok()) return status;
    return result;
  }

  absl::StatusOr<std::vector<StoreContent>> Read(
      const StoreMark& seen, std::span<const StoreRead> reads) override {
    if (faults_.down) return Down();
    auto contents = store_->Read(seen, reads);
    if (contents.ok() && faults_.after_read) faults_.after_read(*contents);
    return contents;
  }

  absl::StatusOr<std::vector<ListedStream>> ReadStreams(uint64_t after,
                                                        size_t limit) override {
    return store_->ReadStreams(after, limit);
  }

  absl::StatusOr<std::vector<TaggedRecord>> ReadTag(std::string_view tag,
                                                    uint64_t after,
                                                    size_t limit) override {
    if (faults_.down) return Down();
    return store_->ReadTag(tag, after, limit);
  }

  absl::StatusOr<std::vector<std::string>> ReadTypes() override {
    return store_->ReadTypes();
  }

 private:
  const std::unique_ptr<JournalStore> store_;
  Faults& faults_;
};

}  // namespace

StoreConnector Faulty(StoreConnector store, Faults& faults) {
  return [store, &faults]() -> absl::StatusOr<std::unique_ptr<JournalStore>> {
    ++faults.dials;
    if (faults.down) return FaultyStore::Down();
    auto connection = store();
    if (!connection.ok()) return connection;
    return std::make_unique<FaultyStore>(*std::move(connection), faults);
  };
}

}  // namespace troupe::test
