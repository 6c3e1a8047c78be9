#include "troupe/remote/internal/pieces.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream.h>

#include <memory>
#include <utility>

namespace troupe::remote_internal {
namespace {

using google::protobuf::io::CodedOutputStream;

constexpr size_t kSmallestChunk = 256;
constexpr size_t kLargestChunk = 64 << 10;
constexpr size_t kLongestVarint = 10;

enum WireType { kVarint = 0, kFixed64 = 1, kDelimited = 2, kFixed32 = 5 };

constexpr uint32_t LengthDelimitedTag(int number) {
  return number << 3 | kDelimited;
}

uint8_t* WriteFieldStart(int number, size_t length, uint8_t* out) {
  return CodedOutputStream::WriteVarint64ToArray(
      length,
      CodedOutputStream::WriteTagToArray(LengthDelimitedTag(number), out));
}

}  // namespace

std::vector<std::string_view> PiecesOf(const Frame& frame) {
  std::vector<std::string_view> pieces;
  for (const Chunk& chunk : frame)
    pieces.emplace_back(chunk.bytes.get(), chunk.size);
  return pieces;
}

void PieceWriter::AddChunk(size_t least_bytes) {
  const size_t bytes =
      std::max(least_bytes,
               std::clamp(next_chunk_bytes_, kSmallestChunk, kLargestChunk));
  next_chunk_bytes_ = 4 * bytes;
  const auto block = std::make_shared_for_overwrite<char[]>(bytes);
  room_ = {block.get(), bytes};
  chunks_.push_back({{block, block.get()}});
}

void PieceWriter::Append(Frame chunks) {
  room_ = {};
  next_chunk_bytes_ = 0;
  for (Chunk& chunk : chunks) {
    size_ += chunk.size;
    chunks_.push_back(std::move(chunk));
  }
}

Frame PieceWriter::Finish(const google::protobuf::MessageLite& head, int number,
                          std::optional<int> head_number) && {
  const size_t head_bytes = head.ByteSizeLong();
  const auto block =
      std::make_shared_for_overwrite<char[]>(head_bytes + 4 * kLongestVarint);
  auto* const start = reinterpret_cast<uint8_t*>(block.get());
  uint8_t* const out = head.SerializeWithCachedSizesToArray(
      head_number ? WriteFieldStart(*head_number, head_bytes, start) : start);
  chunks_.front().bytes = {block, block.get()};
  chunks_.front().size = WriteFieldStart(number, size_, out) - start;
  return std::move(chunks_);
}

class PieceReader::ProtobufStream final
    : public google::protobuf::io::ZeroCopyInputStream {
 public:
  ProtobufStream(PieceReader& reader, size_t bytes)
      : reader_(reader), bytes_(bytes) {}
  ~ProtobufStream() override { reader_.Skip(bytes_ - read_); }

  bool Next(const void** data, int* size) override {
    if (read_ == bytes_) return false;
    const std::string_view some = reader_.TakeSome(bytes_ - read_);
    read_ += some.size();
    *data = some.data();
    *size = static_cast<int>(some.size());
    return true;
  }
  // The bytes are those of the last Next, and so lie just before the piece.
  void BackUp(int count) override {
    std::string_view& piece = reader_.piece_;
    piece = {piece.data() - count, piece.size() + count};
    reader_.left_ += count;
    read_ -= count;
  }
  bool Skip(int count) override {
    const size_t skipped = std::min<size_t>(count, bytes_ - read_);
    reader_.Skip(skipped);
    read_ += skipped;
    return std::cmp_equal(skipped, count);
  }
  int64_t ByteCount() const override { return static_cast<int64_t>(read_); }

 private:
  PieceReader& reader_;
  const size_t bytes_;
  size_t read_ = 0;
};

PieceReader::PieceReader(std::span<const std::string_view> pieces)
    : later_(pieces) {
  for (const std::string_view piece : pieces) left_ += piece.size();
}

std::string_view PieceReader::TakeSome(size_t most) {
  while (piece_.empty() && most > 0) {
    piece_ = later_.front();
    later_ = later_.subspan(1);
  }
  const std::string_view some = piece_.substr(0, most);
  piece_.remove_prefix(some.size());
  left_ -= some.size();
  return some;
}

std::string_view PieceReader::Take(size_t bytes, std::string& scratch) {
  if (bytes <= piece_.size()) return TakeSome(bytes);
  scratch.clear();
  while (scratch.size() < bytes) scratch += TakeSome(bytes - scratch.size());
  return scratch;
}

bool PieceReader::Parse(size_t bytes, google::protobuf::MessageLite& message) {
  if (bytes == 0) {
    message.Clear();
    return message.IsInitialized();
  }
  if (bytes <= piece_.size())
    return message.ParseFromArray(TakeSome(bytes).data(),
                                  static_cast<int>(bytes));
  ProtobufStream stream(*this, bytes);
  return message.ParseFromZeroCopyStream(&stream);
}

void PieceReader::Skip(size_t bytes) {
  while (bytes > 0) bytes -= TakeSome(bytes).size();
}

std::optional<uint64_t> PieceReader::TakeVarint() {
  uint64_t value = 0;
  for (int shift = 0; shift < 64 && left_ > 0; shift += 7) {
    const auto byte = static_cast<uint8_t>(TakeSome(1).front());
    value |= uint64_t{byte & 0x7fu} << shift;
    if (byte < 0x80) return value;
  }
  return std::nullopt;
}

std::optional<PieceReader::Field> PieceReader::TakeFieldStart() {
  const std::optional<uint64_t> tag = TakeVarint();
  if (!tag) return std::nullopt;
  std::optional<uint64_t> bytes;
  switch (*tag & 7) {
    case kVarint:
      if (TakeVarint()) bytes = 0;
      break;
    case kFixed64:
      bytes = 8;
      break;
    case kDelimited:
      bytes = TakeVarint();
      break;
    case kFixed32:
      bytes = 4;
      break;
    default:
      break;
  }
  if (!bytes || *bytes > left_) return std::nullopt;
  return Field{*tag, *bytes};
}

std::optional<size_t> PieceReader::EnterField(int number) {
  const std::optional<Field> field = TakeFieldStart();
  if (!field || field->tag != LengthDelimitedTag(number)) return std::nullopt;
  return field->bytes_left;
}

bool PieceReader::Merge(size_t bytes, google::protobuf::MessageLite& message) {
  ProtobufStream stream(*this, bytes);
  return bytes == 0 || message.MergeFromBoundedZeroCopyStream(
                           &stream, static_cast<int>(bytes));
}

std::optional<PieceReader> PieceReader::ParseExcept(
    int number, int most_fields, google::protobuf::MessageLite& message) {
  PieceReader unparsed = *this;
  PieceReader excepted;
  for (int fields = 0; left_ > 0; ++fields) {
    const size_t before = unparsed.left_ - left_;
    const std::optional<Field> field = TakeFieldStart();
    if (!field || fields == most_fields) return std::nullopt;
    PieceReader content = *this;
    Skip(field->bytes_left);
    if (field->tag != LengthDelimitedTag(number)) continue;
    if (!unparsed.Merge(before, message)) return std::nullopt;
    unparsed = *this;
    // As for any field that comes twice, the last one holds.
    content.left_ = field->bytes_left;
    excepted = content;
  }
  if (!unparsed.Merge(unparsed.left_, message)) return std::nullopt;
  return excepted;
}

}  // namespace troupe::remote_internal
