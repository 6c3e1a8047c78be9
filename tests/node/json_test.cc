// Protobuf's own reader and printer judge what ToJson writes.
#include "node/src/json.h"

#include <cmath>
#include <limits>
#include <random>
#include <string>

#include "gmock/gmock.h"
#include "google/protobuf/struct.pb.h"
#include "google/protobuf/util/json_util.h"
#include "google/protobuf/util/message_differencer.h"
#include "gtest/gtest.h"
#include "json_test.pb.h"

namespace troupe::node {
namespace {

namespace pb = google::protobuf;
using pb::util::MessageDifferencer;
using test::Shapes;
using ::testing::HasSubstr;

constexpr char kEveryShape[] = R"({
  "small": -7, "count": 4294967295, "large": "-9223372036854775808",
  "huge": "18446744073709551615", "ratio": 0.1, "reals": [0, 1e6, 1e-7, 1e300,
  "NaN", "-Infinity"], "flag": true, "text": "a\"\\\n\u0001é世😀",
  "blobs": ["", "AP8=", "+/+/"], "kinds": ["SECOND", 9], "renamed": 1,
  "maybe": 0, "chosen": "", "byName": {"": {}, "b": {"small": 1}},
  "byNumber": {"-1": "x"}, "byFlag": {"true": "3"}, "inner": {"inner": {}},
  "time": "1.500s", "free": {"a": [1, null, {}]},
  "source": {}, "more": [
  {"@type": "type.googleapis.com/google.protobuf.Duration", "value": "1s"}],
  "packed": {"@type": "type.googleapis.com/troupe.test.Shapes", "small": 2}})";

pb::Value Read(const std::string& json) {
  pb::Value value;
  EXPECT_EQ(FromJson(json, value), absl::OkStatus()) << json;
  return value;
}

TEST(JsonTest, SaysWhatTheLibraryWould) {
  for (const char* const given : {"{}", kEveryShape}) {
    Shapes shapes;
    ASSERT_EQ(FromJson(given, shapes), absl::OkStatus());
    for (const auto spelling : {FieldSpelling::kJson, FieldSpelling::kProto}) {
      pb::util::JsonPrintOptions options;
      options.preserve_proto_field_names = spelling == FieldSpelling::kProto;
#if GOOGLE_PROTOBUF_VERSION < 5026000
      options.always_print_primitive_fields = true;
#else
      options.always_print_fields_with_no_presence = true;
#endif
      std::string theirs;
      ASSERT_TRUE(pb::util::MessageToJsonString(shapes, &theirs, options).ok());
      const std::string ours = ToJson(shapes, spelling).value();
      EXPECT_TRUE(MessageDifferencer::Equals(Read(ours), Read(theirs)))
          << ours << "\n"
          << theirs;
    }
  }
}

TEST(JsonTest, RandomNumbersAndTextReadBackTheSame) {
  const char* const kPieces[] = {"a",      "\"", "\\", "\n", "\x1b",
                                 "\x7f",   ",",  "<",  "é",  "\u0085",
                                 "\u202e", "世", "😀"};
  std::mt19937_64 random(1);
  for (int round = 0; round < 500; ++round) {
    Shapes shapes;
    for (const int range : {60, 1000}) {
      shapes.add_reals(std::ldexp(static_cast<int64_t>(random()),
                                  random() % range - 60 - range / 2));
    }
    shapes.set_ratio(std::ldexp(random() % 1000, random() % 200 - 100));
    for (int i = random() % 6; i > 0; --i)
      *shapes.mutable_text() += kPieces[random() % std::size(kPieces)];
    const std::string json = ToJson(shapes).value();
    Shapes read;
    ASSERT_EQ(FromJson(json, read), absl::OkStatus()) << json;
    ASSERT_TRUE(MessageDifferencer::Equals(read, shapes)) << json;
  }
}

TEST(JsonTest, TextCannotActOnAPageOrATerminal) {
  EXPECT_EQ(JsonString("</script>\x1b\x7f\u009b\u202eé\xff"),
            R"("\u003c/script\u003e\u001b\u007f\u009b\u202eé\ufffd")");
}

TEST(JsonTest, WritesAnyDepthThatCanBeParsedAndRefusesMore) {
  Shapes shapes;
  Shapes* level = &shapes;
  for (int depth = 0; depth < 100; ++depth) level = level->mutable_inner();
  EXPECT_EQ(ToJson(shapes).status(), absl::OkStatus());
  level->mutable_inner();
  EXPECT_THAT(std::string(ToJson(shapes).status().message()),
              HasSubstr("nested deeper than 100"));
}

TEST(JsonTest, AValueWithNoKindIsNull) {
  Shapes shapes;
  shapes.add_values();
  shapes.add_values()->set_bool_value(true);
  shapes.add_more();
  const std::string json = ToJson(shapes).value();
  EXPECT_THAT(json, HasSubstr(R"("values":[null,true],"more":[{}])"));
}

TEST(JsonTest, AnAnyThatIsUnknownOrTooDeepIsAnError) {
  Shapes shapes;
  for (int depth = 0; depth <= 8; ++depth) {
    ASSERT_EQ(ToJson(shapes).status(), absl::OkStatus());
    ASSERT_TRUE(shapes.mutable_packed()->PackFrom(Shapes(shapes)));
  }
  EXPECT_THAT(std::string(ToJson(shapes).status().message()),
              HasSubstr("an Any is nested deeper than 8"));
  shapes.mutable_packed()->set_type_url("host/no.Such");
  EXPECT_THAT(std::string(ToJson(shapes).status().message()),
              HasSubstr(R"(unknown or damaged "no.Such")"));
}

TEST(JsonTest, AWellKnownTypeThatIsOutOfRangeIsAnError) {
  Shapes shapes;
  shapes.mutable_time()->set_seconds(std::numeric_limits<int64_t>::max());
  EXPECT_THAT(std::string(ToJson(shapes).status().message()),
              HasSubstr("cannot be written as JSON"));
}

}  // namespace
}  // namespace troupe::node
