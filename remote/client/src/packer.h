#ifndef TROUPE_REMOTE_CLIENT_SRC_PACKER_H_
#define TROUPE_REMOTE_CLIENT_SRC_PACKER_H_

#include <cstdint>
#include <vector>

#include "remote/client/src/backlog.h"
#include "troupe/remote/internal/pieces.h"
#include "troupe/v1/gateway.pb.h"

namespace troupe::client_internal {

// Makes batches of calls out of letters. Not thread-safe.
class Packer {
 public:
  // Null, or why the letter cannot be sent. If it is added, its target must
  // live for as long as more are added to this batch.
  const char* Add(const Letter& letter, Instant now);

  bool empty() const { return calls_.form_indexes().empty(); }
  // Gives a v1::Calls, and begins the next.
  Frame Finish();

 private:
  // A form that later letters may share.
  struct Shared {
    const Target* target;
    const MessageType* type;
    uint32_t timeout_ms;  // 0 for a tell.
    uint32_t index;
  };

  uint32_t FormOf(const Letter& letter, Instant now);
  // Adds a form and the one call that has it.
  v1::SubscribeRequest& AddAboutSubscription(v1::Calls::Kind kind);

  v1::Calls calls_;
  remote_internal::PieceWriter data_;
  std::vector<Shared> shared_;
};

}  // namespace troupe::client_internal

#endif  // TROUPE_REMOTE_CLIENT_SRC_PACKER_H_
