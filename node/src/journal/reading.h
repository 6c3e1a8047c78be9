// Reading the journal from outside: the gateway's call, and its command.
#ifndef TROUPE_NODE_SRC_JOURNAL_READING_H_
#define TROUPE_NODE_SRC_JOURNAL_READING_H_

#include "node/src/cli/command.h"
#include "node/src/gateway/extensions.h"
#include "troupe/persistence/journal.h"
#include "troupe/v1/journal_calls.pb.h"

namespace troupe::node {

// `request.type` is a stored one.
void ReadJournal(const Journal& journal, const v1::ReadJournalRequest& request,
                 Extensions::Done<v1::ReadJournalResponse> done);

Command JournalCommand();

}  // namespace troupe::node

#endif  // TROUPE_NODE_SRC_JOURNAL_READING_H_
