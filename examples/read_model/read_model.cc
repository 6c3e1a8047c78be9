// Builds a read model, the balance of every account, from the journal of the
// demo daemon. Each commit holds the balances that changed and the offset that
// they include, so after a crash it resumes with nothing missed or counted
// twice.
//
//   example_read_model data/journal.db            catches up, and prints it
//   example_read_model data/journal.db --follow   goes on, and reports each
//   commit
#include <chrono>
#include <cstdint>
#include <iostream>
#include <map>
#include <string>
#include <vector>

#include "troupe/demo/demo.pb.h"
#include "troupe/persistence/query_source.h"
#include "troupe/persistence/sqlite.h"
#include "troupe/persistence/table.h"
#include "troupe/streams/streams.h"

namespace {

namespace streams = troupe::streams;
using troupe::demo::Deposited;
using troupe::demo::Withdrawn;

// The table's keys: this one, and "/ID" for each account.
constexpr char kOffset[] = "offset";

class Balances {
 public:
  explicit Balances(const troupe::OpenedTable& opened) : table_(opened.table) {
    for (const auto& [key, value] : opened.rows) {
      if (key == kOffset) {
        offset_ = std::stoull(value);
      } else {
        by_id_[key.substr(1)] = std::stoll(value);
      }
    }
  }

  uint64_t offset() const { return offset_; }
  const std::map<std::string, int64_t>& by_id() const { return by_id_; }

  troupe::Future<troupe::Done> Commit(
      const std::vector<troupe::StoredEvent>& events) {
    troupe::JournalTable::Changes changes;
    for (const troupe::StoredEvent& event : events) {
      int64_t& balance = by_id_[event.stream.id];
      balance += event.Is<Withdrawn>() ? -event.As<Withdrawn>().value().amount()
                                       : event.As<Deposited>().value().amount();
      changes["/" + event.stream.id] = std::to_string(balance);
      offset_ = event.offset;
    }
    changes[kOffset] = std::to_string(offset_);
    return table_.Change(std::move(changes));
  }

 private:
  const troupe::JournalTable table_;
  std::map<std::string, int64_t> by_id_;
  uint64_t offset_ = 0;
};

absl::Status Project(const std::string& file, bool follow) {
  troupe::ActorSystem system;
  const auto journal = troupe::Journal::Open(system, troupe::SqliteStore(file));
  if (!journal.ok()) return journal.status();
  // This also fences off any earlier run that is still alive.
  const auto opened = troupe::JournalTable::Open(*journal, "balances").Wait();
  if (!opened.ok()) return opened.status();
  Balances balances(*opened);

  const absl::StatusOr<troupe::Done> done =
      streams::EventsByTag(*journal, "account",
                           {.after = balances.offset(), .live = follow})
          .GroupedWithin(100, std::chrono::milliseconds(20))
          .MapAsync(1,
                    [&](const auto& events) { return balances.Commit(events); })
          .Run(system, streams::ForEach([&](troupe::Done) {
                 if (follow) std::cout << "committed" << std::endl;
               }))
          .Wait();
  if (!done.ok()) return done.status();
  for (const auto& [id, balance] : balances.by_id())
    std::cout << id << " " << balance << "\n";
  return absl::OkStatus();
}

}  // namespace

int main(int argc, char** argv) {
  const bool follow = argc == 3 && std::string(argv[2]) == "--follow";
  if (argc != 2 && !follow) {
    std::cerr << "usage: example_read_model JOURNAL_FILE [--follow]\n";
    return 2;
  }
  const absl::Status status = Project(argv[1], follow);
  if (!status.ok()) std::cerr << status << "\n";
  return status.ok() ? 0 : 1;
}
