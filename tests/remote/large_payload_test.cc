#include "remote/src/large_payload.h"

#include <google/protobuf/struct.pb.h>

#include <algorithm>
#include <random>
#include <string>
#include <utility>

#include "tests/remote/nodes.h"

namespace troupe::test {
namespace {

using google::protobuf::ListValue;
using remote_internal::LargePayload;

// The message is gone by the time that its chunks are read.
Frame ChunksOf(Message message) {
  LargePayload payload(message, message.proto()->ByteSizeLong());
  Frame chunks = payload.TakeChunks();
  std::move(payload).Keep(std::move(message));
  return chunks;
}

void Fill(ListValue& list, int depth, std::mt19937& random) {
  for (size_t left = random() % 12; left > 0; --left) {
    google::protobuf::Value& value = *list.add_values();
    if (depth > 0 && random() % 4 == 0) {
      Fill(*value.mutable_list_value(), depth - 1, random);
    } else {
      const size_t most = size_t{1} << random() % 18;
      value.mutable_string_value()->assign(
          random() % most, static_cast<char>('a' + random() % 26));
    }
  }
}

TEST(LargePayloadTest, IsWhatProtobufWouldWrite) {
  for (int seed = 0; seed < 300; ++seed) {
    std::mt19937 random(seed);
    ListValue list;
    Fill(list, 2, random);
    std::string bytes;
    for (const Chunk& chunk : ChunksOf(Message::Of(list)))
      bytes.append(chunk.bytes.get(), chunk.size);
    ASSERT_TRUE(bytes == list.SerializeAsString()) << "seed " << seed;
  }
}

bool BorrowsItsBody(Note note) {
  Message message = Message::Of(std::move(note));
  const char* const body = message.As<Note>()->body().data();
  return std::ranges::any_of(
      ChunksOf(std::move(message)),
      [&](const Chunk& chunk) { return chunk.bytes.get() == body; });
}

TEST(LargePayloadTest, CopiesNoLongString) {
  EXPECT_TRUE(BorrowsItsBody(MakeNote(1, 10'000)));
}

TEST(LargePayloadTest, KeepsNoMessageThatIsFarLargerThanItsBytes) {
  Note note = MakeNote(1, 1 << 20);
  note.mutable_body()->resize(10'000);
  EXPECT_FALSE(BorrowsItsBody(std::move(note)));
}

}  // namespace
}  // namespace troupe::test
