#include "remote/src/large_payload.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream.h>
#include <google/protobuf/message.h>

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <utility>

#include "troupe/core/ref.h"

namespace troupe::remote_internal {
namespace {

// Copying a shorter string costs less than a chunk of its own.
constexpr size_t kShortestLoan = 2048;
// Protobuf offers a string on loan only if the block has no room for it, so
// blocks start small.
constexpr size_t kSmallestBlock = 256;
constexpr size_t kLargestBlock = 64 << 10;

}  // namespace

class LargePayload::ProtobufStream final
    : public google::protobuf::io::ZeroCopyOutputStream {
 public:
  ProtobufStream(LargePayload& payload,
                 const google::protobuf::Message& message, size_t bytes)
      : payload_(payload), message_(message), bytes_(bytes) {}

  bool Next(void** data, int* size) override {
    if (room_.empty()) AddBlock(1);
    *size = static_cast<int>(room_.size());
    *data = Use(room_.size());
    return true;
  }

  void BackUp(int count) override {
    if (count == 0) return;
    room_ = {room_.data() - count, room_.size() + count};
    payload_.chunks_.back().size -= count;
    written_ -= count;
  }

  int64_t ByteCount() const override { return static_cast<int64_t>(written_); }

  bool AllowsAliasing() const override { return true; }

  bool WriteAliasedRaw(const void* data, int size) override {
    const std::span text(static_cast<const char*>(data), size);
    if (text.size() < kShortestLoan || !WorthKeeping()) {
      if (room_.size() < text.size()) AddBlock(text.size());
      std::ranges::copy(text, Use(text.size()));
      return true;
    }
    if (!payload_.lender_) payload_.lender_ = std::make_shared<Message>();
    payload_.chunks_.push_back({{payload_.lender_, text.data()}, text.size()});
    written_ += text.size();
    chunk_is_open_ = false;
    return true;
  }

 private:
  // Queues are bounded by bytes on the wire, so they must not hold much more.
  bool WorthKeeping() {
    if (!worth_keeping_)
      worth_keeping_ = message_.SpaceUsedLong() <= 2 * bytes_;
    return *worth_keeping_;
  }

  void AddBlock(size_t least_bytes) {
    const size_t bytes =
        std::max(least_bytes, std::min(next_block_bytes_, bytes_ - written_));
    next_block_bytes_ = std::min(4 * next_block_bytes_, kLargestBlock);
    block_ = std::make_shared_for_overwrite<char[]>(bytes);
    room_ = {block_.get(), bytes};
    chunk_is_open_ = false;
  }

  char* Use(size_t bytes) {
    char* const start = room_.data();
    if (!std::exchange(chunk_is_open_, true))
      payload_.chunks_.push_back({{block_, start}});
    payload_.chunks_.back().size += bytes;
    room_ = room_.subspan(bytes);
    written_ += bytes;
    return start;
  }

  LargePayload& payload_;
  const google::protobuf::Message& message_;
  const size_t bytes_;
  std::optional<bool> worth_keeping_;
  size_t written_ = 0;
  size_t next_block_bytes_ = kSmallestBlock;
  std::shared_ptr<char[]> block_;
  std::span<char> room_;        // The rest of the block.
  bool chunk_is_open_ = false;  // The last chunk ends where the room starts.
};

LargePayload::LargePayload(const Message& wire, size_t bytes) {
  ProtobufStream stream(*this, *wire.proto(), bytes);
  google::protobuf::io::CodedOutputStream coded(&stream);
  coded.EnableAliasing(true);
  wire.proto()->SerializeWithCachedSizes(&coded);
}

void LargePayload::Keep(Message wire) && {
  if (!lender_) return;
  // The transport may hold its last chunk for longer than the sender's system
  // lives.
  wire.set_sender({});
  *std::exchange(lender_, nullptr) = std::move(wire);
}

}  // namespace troupe::remote_internal
