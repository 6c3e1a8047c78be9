#include "node/src/journal/memory.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <fstream>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "troupe/core/internal/replace_file.h"

namespace troupe::node {
namespace {

constexpr char kHeader[] = "troupe journal 1 ";

std::string FileIn(const std::string& data_dir) {
  return data_dir + "/journal-mark";
}

std::string ForShell(const std::string& text) {
  const bool plain = text.find_first_not_of(
                         "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
                         "0123456789/._-") == std::string::npos;
  return plain ? text : "'" + absl::StrReplaceAll(text, {{"'", "'\\''"}}) + "'";
}

}  // namespace

absl::StatusOr<StoreMark> LoadMark(const std::string& data_dir) {
  const std::string path = FileIn(data_dir);
  std::ifstream file(path);
  if (!file) {
    if (errno == ENOENT) return StoreMark();
    return absl::ErrnoToStatus(errno, "cannot read " + path);
  }
  std::string line;
  std::getline(file, line);
  absl::string_view rest = line;
  if (absl::ConsumePrefix(&rest, kHeader)) {
    const std::vector<std::string> words = absl::StrSplit(rest, ' ');
    StoreMark mark{words[0]};
    if (words.size() == 2 && !mark.identity.empty() &&
        absl::SimpleAtoi(words[1], &mark.commits)) {
      return mark;
    }
  }
  return absl::DataLossError(path + " is damaged, or is from a newer release");
}

absl::Status SaveMark(const std::string& data_dir, const StoreMark& mark) {
  return ReplaceFile(FileIn(data_dir), absl::StrCat(kHeader, mark.identity, " ",
                                                    mark.commits, "\n"));
}

absl::StatusOr<bool> ForgetMark(const std::string& data_dir) {
  const int folder = open(data_dir.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (folder < 0) return absl::ErrnoToStatus(errno, "cannot open " + data_dir);
  const absl::Cleanup closer = [&] { close(folder); };
  if (flock(folder, LOCK_EX | LOCK_NB) != 0) {
    return absl::FailedPreconditionError("a node is running in " + data_dir +
                                         ": stop it first");
  }
  if (unlink(FileIn(data_dir).c_str()) == 0) return true;
  if (errno == ENOENT) return false;
  return absl::ErrnoToStatus(errno, "cannot remove " + FileIn(data_dir));
}

std::string HowToAccept(const std::string& data_dir) {
  return "check journal.url; to go on with the store as it now is, run `troupe "
         "accept-journal " +
         ForShell(data_dir) + "` while the node is stopped";
}

}  // namespace troupe::node
