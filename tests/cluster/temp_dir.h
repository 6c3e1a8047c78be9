#ifndef TROUPE_TESTS_CLUSTER_TEMP_DIR_H_
#define TROUPE_TESTS_CLUSTER_TEMP_DIR_H_

#include <cstdlib>
#include <filesystem>
#include <string>

#include "gtest/gtest.h"
#include "troupe/core/check.h"

namespace troupe {

// A new directory that is removed with this object.
class TempDir {
 public:
  TempDir() { TROUPE_CHECK(mkdtemp(path_.data()) != nullptr); }
  TempDir(const TempDir&) = delete;
  TempDir& operator=(const TempDir&) = delete;
  ~TempDir() { std::filesystem::remove_all(path_); }

  std::string operator/(const std::string& name) const {
    return path_ + "/" + name;
  }

 private:
  std::string path_ = testing::TempDir() + "troupe-cluster-XXXXXX";
};

}  // namespace troupe

#endif  // TROUPE_TESTS_CLUSTER_TEMP_DIR_H_
