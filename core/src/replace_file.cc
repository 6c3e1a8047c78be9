#include "troupe/core/internal/replace_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <filesystem>

#include "absl/cleanup/cleanup.h"

namespace troupe {

absl::Status ReplaceFile(const std::string& path, std::string_view content,
                         unsigned mode) {
  const auto failure = [&] {
    return absl::ErrnoToStatus(errno, "cannot write " + path);
  };
  std::string draft = path + ".XXXXXX";
  const int file = mkostemp(draft.data(), O_CLOEXEC);
  if (file < 0) return failure();
  const absl::Cleanup tidy = [&] {
    close(file);
    unlink(draft.c_str());
  };
  while (!content.empty()) {
    const ssize_t count = write(file, content.data(), content.size());
    if (count < 0) return failure();
    content.remove_prefix(count);
  }
  if (fchmod(file, mode) != 0 || fsync(file) != 0 ||
      rename(draft.c_str(), path.c_str()) != 0) {
    return failure();
  }
  const int folder = open(std::filesystem::absolute(path).parent_path().c_str(),
                          O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (folder < 0) return failure();
  const absl::Cleanup closer = [&] { close(folder); };
  return fsync(folder) == 0 ? absl::OkStatus() : failure();
}

}  // namespace troupe
