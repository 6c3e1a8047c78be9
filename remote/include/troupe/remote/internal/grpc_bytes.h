// Passes pieces to and from gRPC without copying them.
#ifndef TROUPE_REMOTE_INTERNAL_GRPC_BYTES_H_
#define TROUPE_REMOTE_INTERNAL_GRPC_BYTES_H_

#include <span>
#include <string_view>
#include <vector>

#include "troupe/remote/transport.h"

namespace grpc {
class ByteBuffer;
class Slice;
}  // namespace grpc

namespace troupe::remote_internal {

grpc::ByteBuffer ToByteBuffer(Frame frame);

// Holds a message that gRPC has read. Moving it leaves the pieces in place.
class ReceivedBytes {
 public:
  ReceivedBytes();
  // It empties `bytes`.
  explicit ReceivedBytes(grpc::ByteBuffer& bytes);
  ReceivedBytes(ReceivedBytes&&) noexcept;
  ReceivedBytes& operator=(ReceivedBytes&&) noexcept;
  ~ReceivedBytes();

  // False if the message could not be decompressed.
  bool ok() const { return ok_; }
  std::span<const std::string_view> pieces() const { return pieces_; }

 private:
  std::vector<grpc::Slice> slices_;
  std::vector<std::string_view> pieces_;
  bool ok_ = false;
};

}  // namespace troupe::remote_internal

#endif  // TROUPE_REMOTE_INTERNAL_GRPC_BYTES_H_
