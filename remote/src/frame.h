// Writes and reads troupe.v1.Frame without copying its payloads.
#ifndef TROUPE_REMOTE_SRC_FRAME_H_
#define TROUPE_REMOTE_SRC_FRAME_H_

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "troupe/core/context.h"
#include "troupe/remote/internal/pieces.h"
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
  explicit FrameWriter(size_t expected_bytes = 0) : payloads_(expected_bytes) {}

  v1::Batch& batch() { return batch_; }
  PieceWriter& payloads() { return payloads_; }
  int envelopes() const { return batch_.heads_size() / Head::kNumbers; }

  void AddHead(const Head& head);
  // Says how many bytes it adds.
  size_t AddContext(MessageContext context);

  Frame Finish() &&;

 private:
  v1::Batch batch_;
  PieceWriter payloads_;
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
