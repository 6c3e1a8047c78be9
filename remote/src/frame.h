// Writes and reads troupe.v1.Frame without copying its payloads.
#ifndef TROUPE_REMOTE_SRC_FRAME_H_
#define TROUPE_REMOTE_SRC_FRAME_H_

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "troupe/core/context.h"
#include "troupe/remote/transport.h"
#include "troupe/v1/transport.pb.h"

namespace troupe::remote_internal {

// One envelope's part of Batch.heads.
struct Head {
  static constexpr int kNumbers = 6;
  static constexpr uint32_t kTimeoutUnit = 16;

  uint32_t flags = 0;
  uint32_t target = 0;
  uint32_t sender = 0;
  uint32_t type = 0;
  uint32_t key_bytes = 0;
  uint32_t message_bytes = 0;
};

class FrameWriter {
 public:
  // `expected_bytes` sizes the first chunk.
  explicit FrameWriter(size_t expected_bytes = 0)
      : next_chunk_bytes_(expected_bytes), chunks_(1) {}

  v1::Batch& batch() { return batch_; }
  size_t payload_bytes() const { return payload_bytes_; }
  int envelopes() const { return batch_.heads_size() / Head::kNumbers; }

  void AddHead(const Head& head);
  // Says how many bytes it adds.
  size_t AddContext(MessageContext context);

  // Space for the next bytes of the payloads.
  char* Extend(size_t bytes) {
    if (bytes > room_.size()) AddChunk(bytes);
    char* space = room_.data();
    chunks_.back().size += bytes;
    room_ = room_.subspan(bytes);
    payload_bytes_ += bytes;
    return space;
  }
  void Append(Frame chunks);

  Frame Finish() &&;

 private:
  void AddChunk(size_t least_bytes);

  v1::Batch batch_;
  size_t next_chunk_bytes_;
  Frame chunks_;          // The first is kept for the batch.
  std::span<char> room_;  // What follows the last chunk.
  size_t payload_bytes_ = 0;
};

// A run of bytes that may lie across several pieces.
class PieceReader {
 public:
  explicit PieceReader(std::span<const std::string_view> pieces);

  size_t left() const { return left_; }

  // These three need `bytes <= left()`.

  // Copies into `scratch` only if the bytes lie across pieces.
  std::string_view Take(size_t bytes, std::string& scratch);
  bool Parse(size_t bytes, google::protobuf::MessageLite& message);
  void Skip(size_t bytes);

  std::optional<uint64_t> TakeVarint();

 private:
  class ProtobufStream;

  // Up to `most` bytes from one piece.
  std::string_view TakeSome(size_t most);

  std::string_view piece_;
  std::span<const std::string_view> later_;
  size_t left_ = 0;
};

// Goes through the envelopes of a frame, which it does not trust.
class FrameReader {
 public:
  // `batch` is the space to parse into.
  FrameReader(std::span<const std::string_view> pieces, v1::Batch& batch);

  // Whether it parsed, and its heads match its payloads, ask ids and contexts.
  // Nothing else may be called if not.
  bool ok() const { return ok_; }
  // Of the whole frame.
  size_t bytes() const { return bytes_; }

  // The caller then reads the envelope's ask ids, context, key and message.
  std::optional<Head> NextHead();
  uint64_t NextAskId() { return batch_.ask_ids(next_ask_++); }
  MessageContext NextContext();
  PieceReader& payloads() { return reader_; }

 private:
  std::optional<size_t> FieldLength(int number);
  bool Consistent();

  PieceReader reader_;
  const size_t bytes_ = reader_.left();
  v1::Batch& batch_;
  int next_number_ = 0;
  int next_ask_ = 0;
  int next_context_ = 0;
  bool ok_ = false;
};

}  // namespace troupe::remote_internal

#endif  // TROUPE_REMOTE_SRC_FRAME_H_
