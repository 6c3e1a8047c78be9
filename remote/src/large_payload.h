#ifndef TROUPE_REMOTE_SRC_LARGE_PAYLOAD_H_
#define TROUPE_REMOTE_SRC_LARGE_PAYLOAD_H_

#include <cstddef>
#include <memory>

#include "troupe/core/message.h"
#include "troupe/remote/transport.h"

namespace troupe::remote_internal {

// The bytes of a large message. Its long strings are not copied: their chunks
// point into the message, and keep it alive once it is handed to Keep.
class LargePayload {
 public:
  // `wire` is a protobuf message, and `bytes` the size that it has cached.
  LargePayload(const Message& wire, size_t bytes);

  Frame TakeChunks() { return std::move(chunks_); }

  // Must follow TakeChunks, with the same message, unchanged.
  void Keep(Message wire) &&;

 private:
  class ProtobufStream;

  Frame chunks_;
  std::shared_ptr<Message> lender_;  // Null while no chunk points into it.
};

}  // namespace troupe::remote_internal

#endif  // TROUPE_REMOTE_SRC_LARGE_PAYLOAD_H_
