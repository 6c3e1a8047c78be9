#ifndef TROUPE_REMOTE_CLIENT_SRC_SENT_LETTERS_H_
#define TROUPE_REMOTE_CLIENT_SRC_SENT_LETTERS_H_

#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <vector>

#include "remote/client/src/backlog.h"

namespace troupe::client_internal {

// The letters that a session has sent, by the numbers of their calls. A tell
// stays until the node has begun it, and any other until its answer. Not
// thread-safe.
class SentLetters {
 public:
  // It gets the next number, from 1.
  void Add(Letter letter);
  // Its message is empty if there is no such letter.
  Letter Take(uint64_t call);
  // In the order of their calls.
  std::vector<Letter> TakeAll();

  // The node has begun every call up to `call`.
  void NoteBegun(uint64_t call);
  bool AllBegun() const { return last_begun_ >= last(); }

  size_t size() const { return size_; }

 private:
  uint64_t last() const { return first_ + recent_.size() - 1; }

  // Those from the call `first_` on, with gaps.
  std::deque<Letter> recent_;
  uint64_t first_ = 1;
  // Earlier ones, which would have kept too many gaps in `recent_`.
  std::map<uint64_t, Letter> slow_;
  size_t size_ = 0;
  std::deque<uint64_t> tells_;
  uint64_t last_begun_ = 0;
};

}  // namespace troupe::client_internal

#endif  // TROUPE_REMOTE_CLIENT_SRC_SENT_LETTERS_H_
