#include "troupe/remote/internal/grpc_bytes.h"

#include <grpcpp/support/byte_buffer.h>
#include <grpcpp/support/slice.h>

#include <utility>

namespace troupe::remote_internal {

grpc::ByteBuffer ToByteBuffer(Frame frame) {
  std::vector<grpc::Slice> slices;
  slices.reserve(frame.size());
  for (Chunk& chunk : frame) {
    auto* const held = new Chunk(std::move(chunk));
    slices.emplace_back(
        const_cast<char*>(held->bytes.get()), held->size,
        [](void* chunk) { delete static_cast<Chunk*>(chunk); }, held);
  }
  return {slices.data(), slices.size()};
}

ReceivedBytes::ReceivedBytes(grpc::ByteBuffer& bytes)
    : ok_(bytes.Dump(&slices_).ok()) {
  bytes.Clear();
  pieces_.reserve(slices_.size());
  for (const grpc::Slice& slice : slices_)
    pieces_.emplace_back(reinterpret_cast<const char*>(slice.begin()),
                         slice.size());
}

ReceivedBytes::ReceivedBytes() = default;
ReceivedBytes::ReceivedBytes(ReceivedBytes&&) noexcept = default;
ReceivedBytes& ReceivedBytes::operator=(ReceivedBytes&&) noexcept = default;
ReceivedBytes::~ReceivedBytes() = default;

}  // namespace troupe::remote_internal
