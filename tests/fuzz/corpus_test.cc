// The inputs that fuzzing starts from, and those that once broke a parser.
#include <filesystem>

#include "gtest/gtest.h"
#include "tests/fuzz/parsers.h"
#include "tests/system/harness/support.h"

namespace troupe::test {
namespace {

// With each of its beginnings too, as from a write that was cut short.
void Replay(const std::string& folder, void (*parse)(std::string_view)) {
  int files = 0;
  for (const auto& file :
       std::filesystem::directory_iterator(TROUPE_CORPUS "/" + folder)) {
    const std::string input = ReadFile(file.path());
    std::cout << file.path() << std::endl;  // A broken rule aborts.
    parse(input);
    for (size_t size = 0; size < input.size(); size += 1 + input.size() / 64)
      parse(input.substr(0, size));
    ++files;
  }
  EXPECT_GT(files, 0);
}

TEST(CorpusTest, Frames) { Replay("frame", FuzzFrame); }
TEST(CorpusTest, Paths) { Replay("path", FuzzPath); }
TEST(CorpusTest, Configurations) { Replay("config", FuzzConfig); }

}  // namespace
}  // namespace troupe::test
