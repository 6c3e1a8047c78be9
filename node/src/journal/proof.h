#ifndef TROUPE_NODE_SRC_JOURNAL_PROOF_H_
#define TROUPE_NODE_SRC_JOURNAL_PROOF_H_

#include <atomic>
#include <optional>
#include <string>

#include "node/src/part.h"
#include "troupe/persistence/journal.h"

namespace troupe::node {

// The term on which the members that share a journal must agree.
inline constexpr char kJournalTerm[] = "the journal's store";

// Shows that this node's store is the members' own, and not a copy with the
// same identity: it writes a random note, and has an older member read it.
class SharingProof {
 public:
  // Answers other nodes, once this one has its proof.
  SharingProof(NodeHost& host, Journal journal);
  ~SharingProof();

  // Makes one attempt, which blocks briefly. Empty if it settled nothing.
  std::optional<absl::Status> Try();

 private:
  std::optional<absl::Status> Ask(const std::string& member);

  NodeHost& host_;
  const Journal journal_;
  const std::string note_ = NewStoreIdentity();
  bool written_ = false;
  size_t attempts_ = 0;
  std::atomic<bool> proven_ = false;
};

}  // namespace troupe::node

#endif  // TROUPE_NODE_SRC_JOURNAL_PROOF_H_
