#ifndef TROUPE_TESTKIT_TEMP_DIR_H_
#define TROUPE_TESTKIT_TEMP_DIR_H_

#include <string>

namespace troupe::testkit {

// A new folder that is removed with all that it holds. What cannot be made or
// written fails the test and ends it.
class TempDir {
 public:
  // Inside `parent` or, if that is empty, among GoogleTest's temporary files.
  explicit TempDir(const std::string& parent);
  TempDir() : TempDir("") {}
  TempDir(const TempDir&) = delete;
  TempDir& operator=(const TempDir&) = delete;
  ~TempDir();

  std::string Path(const std::string& name) const { return path_ + "/" + name; }
  // Returns the file's path.
  std::string Write(const std::string& name, const std::string& text) const;

 private:
  std::string path_;
};

}  // namespace troupe::testkit

#endif  // TROUPE_TESTKIT_TEMP_DIR_H_
