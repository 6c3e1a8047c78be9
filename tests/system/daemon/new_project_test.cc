#include <gmock/gmock.h>

#include <string>

#include "tests/system/harness/daemon.h"

namespace troupe::test {
namespace {

using ::testing::HasSubstr;

TEST(NewProjectTest, IsNamedAfterItsFolderWhereThatIsAPlainName) {
  const TempDir folder;
  ASSERT_EQ(Troupe({"new", folder.Path("a/shop/")}).code, 0);
  EXPECT_THAT(ReadFile(folder.Path("a/shop/node.yaml")),
              HasSubstr("name: shop\n"));
  ASSERT_EQ(Troupe({"new", folder.Path("a) b")}).code, 0);
  EXPECT_THAT(ReadFile(folder.Path("a) b/CMakeLists.txt")),
              HasSubstr("project(bank "));
}

TEST(NewProjectTest, OverwritesNothing) {
  const TempDir folder;
  const std::string mine = folder.Write("main.cc", "mine");
  const Finished run = Troupe({"new", folder.Path("")});
  EXPECT_EQ(run.code, 2);
  EXPECT_THAT(run.err, HasSubstr("already there"));
  EXPECT_EQ(ReadFile(mine), "mine");
  EXPECT_EQ(ReadFile(folder.Path("CMakeLists.txt")), "");
}

}  // namespace
}  // namespace troupe::test
