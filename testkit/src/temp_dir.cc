#include "troupe/testkit/temp_dir.h"

#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "troupe/testkit/expect.h"

namespace troupe::testkit {

TempDir::TempDir(const std::string& parent)
    : path_(
          std::filesystem::path(parent.empty() ? testing::TempDir() : parent) /
          "troupe-test-XXXXXX") {
  if (mkdtemp(path_.data()) == nullptr)
    FailTest("Cannot make the folder " + path_, Where::current());
}

TempDir::~TempDir() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::string TempDir::Write(const std::string& name,
                           const std::string& text) const {
  if (!(std::ofstream(Path(name)) << text << std::flush))
    FailTest("Cannot write " + Path(name), Where::current());
  return Path(name);
}

}  // namespace troupe::testkit
