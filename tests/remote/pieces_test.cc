// Reading around a field of bytes, against Protobuf's own parser.
#include "troupe/remote/internal/pieces.h"

#include <gtest/gtest.h>

#include <optional>
#include <random>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/escaping.h"
#include "test.pb.h"

namespace troupe::test {
namespace {

using remote_internal::PieceReader;
using remote_internal::PieceWriter;

// Each piece is an allocation, so that reading past one is caught.
std::optional<Note> ReadInPieces(std::string_view bytes, size_t cut,
                                 int most_fields = 1000) {
  std::vector<std::vector<char>> copies;
  std::vector<std::string_view> pieces;
  for (size_t at = 0; at < bytes.size(); at += cut) {
    const std::string_view piece = bytes.substr(at, cut);
    pieces.emplace_back(copies.emplace_back(piece.begin(), piece.end()).data(),
                        piece.size());
  }
  Note note;
  std::optional<PieceReader> body = PieceReader(pieces).ParseExcept(
      Note::kBodyFieldNumber, most_fields, note);
  if (!body) return std::nullopt;
  std::string scratch;
  note.set_body(std::string(body->Take(body->left(), scratch)));
  return note;
}

// Messages end to end are one message, whose fields repeat in any order.
std::string RandomNotes(std::mt19937& random) {
  std::string bytes;
  for (size_t notes = random() % 5; notes > 0; --notes) {
    Note note;
    if (random() % 2 == 0) note.set_n(static_cast<int32_t>(random()));
    if (random() % 2 == 0)
      note.set_body(std::string(random() % 200, 'a' + notes));
    bytes += note.SerializeAsString();
    // Fields that a later release might add, of 4 and of 8 bytes.
    if (random() % 4 == 0)
      bytes +=
          "\x1D"
          "abcd"
          "\x21"
          "abcdefgh";
  }
  return bytes;
}

TEST(PiecesTest, ReadsWhatProtobufReads) {
  std::mt19937 random(1);
  for (int round = 0; round < 2000; ++round) {
    const std::string bytes = RandomNotes(random);
    Note expected;
    ASSERT_TRUE(expected.ParseFromString(bytes));
    const std::optional<Note> read = ReadInPieces(bytes, 1 + random() % 50);
    ASSERT_TRUE(read) << absl::CHexEscape(bytes);
    ASSERT_EQ(read->SerializeAsString(), expected.SerializeAsString());
  }
}

TEST(PiecesTest, TakesNothingThatProtobufRefuses) {
  std::mt19937 random(2);
  int refused = 0;
  for (int round = 0; round < 5000; ++round) {
    std::string bytes = RandomNotes(random) + "\x08\x01";
    bytes[random() % bytes.size()] = static_cast<char>(random());
    bytes.resize(bytes.size() - random() % 2);
    if (Note().ParseFromString(bytes)) continue;
    ++refused;
    ASSERT_FALSE(ReadInPieces(bytes, 1 + random() % 50))
        << absl::CHexEscape(bytes);
  }
  EXPECT_GT(refused, 1000);
}

// Newer releases of Protobuf read such a field by backing their stream up.
TEST(PiecesTest, ParsesACordAcrossPieces) {
  const std::string bytes =
      "\x0A\xE8\x07" + std::string(1000, 'x') + "\x10\x07";
  const std::string_view all = bytes;
  const std::string_view pieces[] = {all.substr(0, 300), all.substr(300, 300),
                                     all.substr(600)};
  Rope rope;
  ASSERT_TRUE(PieceReader(pieces).Parse(bytes.size(), rope));
  EXPECT_EQ(rope.SerializeAsString(), bytes);
}

TEST(PiecesTest, RefusesTooManyFields) {
  const std::string three = "\x08\x01\x08\x02\x08\x03";
  EXPECT_TRUE(ReadInPieces(three, 4, /*most_fields=*/3));
  EXPECT_FALSE(ReadInPieces(three, 4, /*most_fields=*/2));
}

TEST(PiecesTest, WritesWhatProtobufReads) {
  Note head;
  head.set_n(-7);
  PieceWriter writer;
  std::string body;
  for (const size_t size : {0, 1, 300, 100'000, 5}) {
    Note part;
    part.set_body(std::string(size, 'x'));
    writer.Append("id");
    writer.Append(part, part.ByteSizeLong());
    body += "id" + part.SerializeAsString();
  }
  const Frame frame = std::move(writer).Finish(head, Note::kBodyFieldNumber);
  std::string bytes;
  for (const std::string_view piece : remote_internal::PiecesOf(frame))
    bytes += piece;
  head.set_body(body);
  EXPECT_EQ(bytes, head.SerializeAsString());
}

}  // namespace
}  // namespace troupe::test
