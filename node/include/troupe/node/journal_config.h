#ifndef TROUPE_NODE_JOURNAL_CONFIG_H_
#define TROUPE_NODE_JOURNAL_CONFIG_H_

#include <string>

#include "troupe/persistence/journal.h"

namespace troupe {

// A section of Config. docs/journal.md describes it.
struct JournalConfig {
  // With neither of these two, the journal is a SQLite file in `data_dir`.
  std::string url;
  // A store of your own, or MemoryStore() with an empty `data_dir` in tests.
  StoreConnector store;

  JournalOptions options;  // The node sets `seen`.
};

}  // namespace troupe

#endif  // TROUPE_NODE_JOURNAL_CONFIG_H_
