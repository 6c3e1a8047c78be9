#ifndef TROUPE_PERSISTENCE_SQLITE_H_
#define TROUPE_PERSISTENCE_SQLITE_H_

#include <string>

#include "troupe/persistence/journal.h"
#include "troupe/persistence/store.h"

namespace troupe {

// A SQLite file, which is made if need be, with its folder. The processes of
// one host can share it.
StoreConnector SqliteStore(std::string path);

// A new store in memory, which lasts as long as any copy of the result.
StoreConnector MemoryStore();

// A journal for tests, which also serves a manual system. Give a later system
// the same `store` to see its actors recover. Throws StatusError if it cannot
// be opened.
Journal MemoryJournal(ActorSystem& system,
                      StoreConnector store = MemoryStore());

}  // namespace troupe

#endif  // TROUPE_PERSISTENCE_SQLITE_H_
