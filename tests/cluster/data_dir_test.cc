#include "cluster/src/data_dir.h"

#include <fstream>
#include <iterator>
#include <memory>
#include <string>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "troupe/testkit/temp_dir.h"

namespace troupe::membership {
namespace {

using ::testing::HasSubstr;

class DataDirTest : public testing::Test {
 protected:
  void SetUp() override {
    durable_.self = {7, 3};
    durable_.holding = true;
    durable_.vote.mutable_promised()->set_round(9);
    durable_.view =
        std::make_shared<const View>(View{.lineage = 5,
                                          .ancestors = {4},
                                          .number = 8,
                                          .members = {{{7, 2},
                                                       "a:1",
                                                       {"role"},
                                                       "zone",
                                                       "1.0",
                                                       {{"k", "\xff\n"}},
                                                       {{"t", "v"}},
                                                       MemberStatus::kLeaving,
                                                       6}},
                                          .voters = {{7, "a:1"}},
                                          .voters_since = 2,
                                          .last_removal = 3,
                                          .formed = true});
    auto directory = DataDir::Open(path_, "demo");
    ASSERT_EQ(directory.status(), absl::OkStatus());
    ASSERT_EQ((*directory)->Load()->self, MemberId());
    ASSERT_EQ((*directory)->Store(durable_), absl::OkStatus());
  }

  absl::StatusOr<Durable> Load(const std::string& cluster = "demo") {
    auto directory = DataDir::Open(path_, cluster);
    return directory.ok() ? (*directory)->Load() : directory.status();
  }
  std::string Read() {
    std::ifstream file(path_ + "/membership");
    return {std::istreambuf_iterator<char>(file), {}};
  }
  void Write(const std::string& content) {
    std::ofstream(path_ + "/membership") << content;
  }

  testkit::TempDir root_;
  const std::string path_ = root_.Path("made/on/demand/");
  Durable durable_;
};

TEST_F(DataDirTest, GivesBackWhatWasStored) {
  const absl::StatusOr<Durable> loaded = Load();
  ASSERT_EQ(loaded.status(), absl::OkStatus());
  EXPECT_EQ(loaded->self, durable_.self);
  EXPECT_EQ(*loaded->view, *durable_.view);
  EXPECT_TRUE(loaded->holding);
  EXPECT_EQ(loaded->vote.promised().round(), 9);
}

TEST_F(DataDirTest, ServesOneNodeAtATime) {
  const auto first = DataDir::Open(path_, "demo");
  EXPECT_THAT(Load().status().ToString(), HasSubstr("in use by another node"));
}

TEST_F(DataDirTest, RefusesEveryTruncationAndEveryChangedByte) {
  const std::string good = Read();
  for (size_t i = 0; i < good.size(); ++i) {
    std::string changed = good;
    changed[i] ^= 0x40;
    for (const std::string& bad : {good.substr(0, i), changed}) {
      Write(bad);
      EXPECT_THAT(Load().status().ToString(), HasSubstr("is damaged")) << i;
    }
  }
}

TEST_F(DataDirTest, NamesAFormatThatItCannotRead) {
  Write("troupe membership 12 anything");
  EXPECT_THAT(Load().status().ToString(), HasSubstr("has format 12"));
}

TEST_F(DataDirTest, RefusesAnotherClustersDirectory) {
  EXPECT_THAT(Load("other").status().ToString(),
              HasSubstr("belongs to the cluster \"demo\""));
}

TEST_F(DataDirTest, NamesAPathThatIsNoDirectory) {
  EXPECT_THAT(DataDir::Open(path_ + "membership", "demo").status().ToString(),
              HasSubstr("membership: Not a directory"));
}

}  // namespace
}  // namespace troupe::membership
