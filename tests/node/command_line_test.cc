// The parts of commands that need no node.
#include <cstdio>
#include <memory>
#include <string>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "node/src/cli/json_splitter.h"
#include "node/src/cli/latencies.h"
#include "node/src/text.h"

namespace troupe::node {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;

// Each object, and then any error, as "LINE: text".
std::vector<std::string> Split(std::string text) {
  const std::unique_ptr<FILE, int (*)(FILE*)> stream(
      fmemopen(text.data(), text.size(), "r"), std::fclose);
  JsonSplitter splitter(stream.get());
  std::vector<std::string> pieces;
  while (true) {
    const auto next = splitter.Next();
    if (next.ok() && !*next) return pieces;
    pieces.push_back(absl::StrCat(
        splitter.line(), ": ", next.ok() ? **next : next.status().message()));
    if (!next.ok()) return pieces;
  }
}

TEST(JsonSplitter, TakesLinesDocumentsAndArrays) {
  EXPECT_THAT(Split("\xEF\xBB\xBF{}\r\n\r\n{\"a\": {}}{\n}"),
              ElementsAre("1: {}", "3: {\"a\": {}}", "3: {\n}"));
  EXPECT_THAT(Split("[{\"a\": [1]},\n {}]\n"),
              ElementsAre("1: {\"a\": [1]}", "2: {}"));
  EXPECT_THAT(Split(R"({"a": "}\"{\\"} {})"),
              ElementsAre(R"(1: {"a": "}\"{\\"})", "1: {}"));
  EXPECT_THAT(Split(" \n"), ElementsAre());
}

TEST(JsonSplitter, NamesWhatIsWrongAndWhere) {
  const std::pair<std::string, const char*> cases[] = {
      {"{}\n{\"a\": 1\n{}", "2: the input ends inside an object"},
      {"[{},", "1: the input ends inside an array"},
      {"{\"a\": \"b}\n{}", "1: a string is not closed"},
      {"{},\n{}", "1: a message is a JSON object"},
      {std::string("\xFF\xFE{\0}\0", 6), "save it as UTF-8"},
      {std::string(kMaxJsonObjectBytes + 1, '{'), "larger than 64MiB"}};
  for (const auto& [text, error] : cases)
    EXPECT_THAT(Split(text).back(), HasSubstr(error));
}

TEST(Latencies, PercentilesAreRightToOnePercent) {
  Latencies latencies;
  EXPECT_EQ(latencies.Percentile(0.5), 0s);
  for (int i = 1; i <= 1000; ++i) latencies.Add(i * 1ms);
  for (const double share : {0.5, 0.9, 0.99}) {
    EXPECT_NEAR(latencies.Percentile(share).count(), share * 1e9, share * 1e7);
  }
  EXPECT_EQ(latencies.Percentile(1), 1s);
}

}  // namespace
}  // namespace troupe::node
