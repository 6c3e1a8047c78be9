#include "remote/src/frame.h"

#include <algorithm>
#include <array>
#include <utility>

namespace troupe::remote_internal {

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

Frame FrameWriter::Finish() && {
  return std::move(payloads_).Finish(batch_, v1::Frame::kPayloadsFieldNumber,
                                     v1::Frame::kBatchFieldNumber);
}

FrameReader::FrameReader(std::span<const std::string_view> pieces,
                         v1::Batch& batch)
    : reader_(pieces), batch_(batch) {
  const std::optional<size_t> batch_bytes =
      reader_.EnterField(v1::Frame::kBatchFieldNumber);
  if (!batch_bytes || !reader_.Parse(*batch_bytes, batch)) return;
  const std::optional<size_t> payload_bytes =
      reader_.EnterField(v1::Frame::kPayloadsFieldNumber);
  ok_ = payload_bytes == reader_.left() && Consistent();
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
