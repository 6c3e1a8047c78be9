#include "remote/src/frame.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream.h>

#include <algorithm>
#include <array>
#include <utility>

namespace troupe::remote_internal {
namespace {

using google::protobuf::io::CodedOutputStream;

constexpr size_t kSmallestChunk = 256;
constexpr size_t kLargestChunk = 64 << 10;
constexpr size_t kLongestVarint = 10;

constexpr uint32_t LengthDelimitedTag(int number) { return number << 3 | 2; }

uint8_t* WriteFieldStart(int number, size_t length, uint8_t* out) {
  return CodedOutputStream::WriteVarint64ToArray(
      length,
      CodedOutputStream::WriteTagToArray(LengthDelimitedTag(number), out));
}

}  // namespace

void FrameWriter::AddHead(const Head& head) {
  auto& heads = *batch_.mutable_heads();
  if (heads.size() + Head::kNumbers > heads.Capacity())
    heads.Reserve(4 * heads.size() + Head::kNumbers);
  std::ranges::copy(std::array{head.flags, head.target, head.sender, head.type,
                               head.key_bytes, head.message_bytes},
                    heads.AddNAlreadyReserved(Head::kNumbers));
}

size_t FrameWriter::AddContext(MessageContext context) {
  v1::EnvelopeContext& wire = *batch_.add_contexts();
  if (context.trace) {
    wire.set_traceparent(context.trace->Traceparent());
    wire.set_tracestate(std::move(context.trace->state));
  }
  wire.set_idempotency_key(std::move(context.idempotency_key));
  return wire.ByteSizeLong();
}

void FrameWriter::AddChunk(size_t least_bytes) {
  const size_t bytes =
      std::max(least_bytes,
               std::clamp(next_chunk_bytes_, kSmallestChunk, kLargestChunk));
  next_chunk_bytes_ = 4 * bytes;
  const auto block = std::make_shared_for_overwrite<char[]>(bytes);
  room_ = {block.get(), bytes};
  chunks_.push_back({{block, block.get()}});
}

void FrameWriter::Append(Frame chunks) {
  room_ = {};
  next_chunk_bytes_ = 0;
  for (Chunk& chunk : chunks) {
    payload_bytes_ += chunk.size;
    chunks_.push_back(std::move(chunk));
  }
}

Frame FrameWriter::Finish() && {
  const size_t batch_bytes = batch_.ByteSizeLong();
  const auto block = std::make_shared_for_overwrite<char[]>(
      batch_bytes + 2 * (1 + kLongestVarint));
  Chunk& front = chunks_.front();
  front.bytes = {block, block.get()};
  auto* const start = reinterpret_cast<uint8_t*>(block.get());
  uint8_t* out =
      WriteFieldStart(v1::Frame::kBatchFieldNumber, batch_bytes, start);
  out = batch_.SerializeWithCachedSizesToArray(out);
  front.size =
      WriteFieldStart(v1::Frame::kPayloadsFieldNumber, payload_bytes_, out) -
      start;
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
  // A parse to the end of the stream needs neither.
  void BackUp(int) override {}
  bool Skip(int) override { return false; }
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

FrameReader::FrameReader(std::span<const std::string_view> pieces,
                         v1::Batch& batch)
    : reader_(pieces), batch_(batch) {
  const std::optional<size_t> batch_bytes =
      FieldLength(v1::Frame::kBatchFieldNumber);
  if (!batch_bytes || !reader_.Parse(*batch_bytes, batch)) return;
  const std::optional<size_t> payload_bytes =
      FieldLength(v1::Frame::kPayloadsFieldNumber);
  ok_ = payload_bytes == reader_.left() && Consistent();
}

std::optional<size_t> FrameReader::FieldLength(int number) {
  if (reader_.TakeVarint() != LengthDelimitedTag(number)) return std::nullopt;
  const std::optional<uint64_t> length = reader_.TakeVarint();
  return length && *length <= reader_.left() ? length : std::nullopt;
}

bool FrameReader::Consistent() {
  if (batch_.heads_size() % Head::kNumbers != 0) return false;
  uint64_t bytes = 0;
  int ask_ids = 0;
  int contexts = 0;
  while (const std::optional<Head> head = NextHead()) {
    bytes += uint64_t{head->key_bytes} + head->message_bytes;
    ask_ids += (head->target == 0 ? 1 : 0) +
               ((head->flags & v1::ENVELOPE_FLAG_ASK) != 0 ? 1 : 0);
    contexts += (head->flags & v1::ENVELOPE_FLAG_CONTEXT) != 0 ? 1 : 0;
  }
  next_number_ = 0;
  return bytes == reader_.left() && ask_ids == batch_.ask_ids_size() &&
         contexts == batch_.contexts_size();
}

MessageContext FrameReader::NextContext() {
  const v1::EnvelopeContext& wire = batch_.contexts(next_context_++);
  return {TraceContext::Parse(wire.traceparent(), wire.tracestate()),
          wire.idempotency_key()};
}

std::optional<Head> FrameReader::NextHead() {
  if (next_number_ == batch_.heads_size()) return std::nullopt;
  const uint32_t* numbers = batch_.heads().data() + next_number_;
  next_number_ += Head::kNumbers;
  return Head{numbers[0], numbers[1], numbers[2],
              numbers[3], numbers[4], numbers[5]};
}

}  // namespace troupe::remote_internal
