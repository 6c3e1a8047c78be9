// Writes and reads bytes that lie in several pieces, so that large ones are
// neither joined nor moved.
#ifndef TROUPE_REMOTE_INTERNAL_PIECES_H_
#define TROUPE_REMOTE_INTERNAL_PIECES_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "google/protobuf/message_lite.h"
#include "troupe/remote/transport.h"

namespace troupe::remote_internal {

std::vector<std::string_view> PiecesOf(const Frame& frame);

// Builds a Protobuf message that ends in a field of bytes, beginning with
// those.
class PieceWriter {
 public:
  // `expected_bytes` sizes the first chunk.
  explicit PieceWriter(size_t expected_bytes = 0)
      : next_chunk_bytes_(expected_bytes), chunks_(1) {}

  size_t size() const { return size_; }

  void Append(std::string_view bytes) {
    std::ranges::copy(bytes, Extend(bytes.size()));
  }
  // `bytes` is what message.ByteSizeLong() has given, since it last changed.
  void Append(const google::protobuf::MessageLite& message, size_t bytes) {
    if (bytes == 0) return;
    std::ignore = message.SerializeWithCachedSizesToArray(
        reinterpret_cast<uint8_t*>(Extend(bytes)));
  }
  void Append(Frame chunks);

  // The fields of `head`, and then what was appended as the field `number`.
  // With a `head_number`, `head` is itself that field.
  Frame Finish(const google::protobuf::MessageLite& head, int number,
               std::optional<int> head_number = std::nullopt) &&;

 private:
  char* Extend(size_t bytes) {
    if (bytes > room_.size()) AddChunk(bytes);
    char* space = room_.data();
    chunks_.back().size += bytes;
    room_ = room_.subspan(bytes);
    size_ += bytes;
    return space;
  }
  void AddChunk(size_t least_bytes);

  size_t next_chunk_bytes_;
  Frame chunks_;          // The first is kept for the head.
  std::span<char> room_;  // What follows the last chunk.
  size_t size_ = 0;
};

// A run of bytes, which it does not trust. A copy reads on by itself.
class PieceReader {
 public:
  explicit PieceReader(std::span<const std::string_view> pieces = {});

  size_t left() const { return left_; }

  // These three need `bytes <= left()`.

  // Copies into `scratch` only if the bytes lie across pieces.
  std::string_view Take(size_t bytes, std::string& scratch);
  bool Parse(size_t bytes, google::protobuf::MessageLite& message);
  void Skip(size_t bytes);

  // Reads up to the content of a Protobuf field of bytes, and gives its length.
  // Nothing if that field is not next, or is cut short.
  std::optional<size_t> EnterField(int number);

  // Parses the rest into an empty `message`, but for its field of bytes
  // `number`, which it gives unread. Nothing if it is not valid or has more
  // than `most_fields`, each of which costs far more than its bytes.
  std::optional<PieceReader> ParseExcept(
      int number, int most_fields, google::protobuf::MessageLite& message);

 private:
  class ProtobufStream;
  struct Field {
    uint64_t tag;
    size_t bytes_left;
  };

  // Up to `most` bytes from one piece.
  std::string_view TakeSome(size_t most);
  std::optional<uint64_t> TakeVarint();
  std::optional<Field> TakeFieldStart();
  bool Merge(size_t bytes, google::protobuf::MessageLite& message);

  std::string_view piece_;
  std::span<const std::string_view> later_;
  size_t left_ = 0;
};

}  // namespace troupe::remote_internal

#endif  // TROUPE_REMOTE_INTERNAL_PIECES_H_
