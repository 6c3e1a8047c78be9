#ifndef TROUPE_NODE_SRC_JOURNAL_PART_H_
#define TROUPE_NODE_SRC_JOURNAL_PART_H_

#include <memory>

#include "node/src/part.h"

namespace troupe::node {

// Opens the node's journal, and makes sure that it is the right one.
std::unique_ptr<Part> MakeJournalPart(NodeHost& host);

}  // namespace troupe::node

#endif  // TROUPE_NODE_SRC_JOURNAL_PART_H_
