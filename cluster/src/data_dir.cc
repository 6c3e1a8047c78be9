#include "cluster/src/data_dir.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "cluster/src/change.h"
#include "troupe/core/internal/replace_file.h"

#define XXH_INLINE_ALL
#include "xxhash.h"

namespace troupe::membership {
namespace {

constexpr char kFile[] = "membership";
constexpr char kMagic[] = "troupe membership ";
constexpr char kVersion[] = "1";

std::string Header(const std::string& body) {
  return absl::StrCat(
      kMagic, kVersion, " ",
      absl::Hex(XXH64(body.data(), body.size(), 0), absl::kZeroPad16), "\n");
}

absl::Status Failure(const char* verb, const std::string& path,
                     int error = errno) {
  return absl::FailedPreconditionError(
      absl::StrCat("cannot ", verb, " ", path, ": ",
                   std::generic_category().message(error)));
}

// Syncs each parent too: a directory that vanished would take votes with it.
absl::Status CreateDirectories(const std::filesystem::path& path) {
  if (path.empty() || access(path.c_str(), F_OK) == 0) return absl::OkStatus();
  const std::filesystem::path parent = path.parent_path();
  if (absl::Status made = CreateDirectories(parent); !made.ok()) return made;
  std::error_code error;
  std::filesystem::create_directory(path, error);
  if (error) return Failure("create", path, error.value());
  const int descriptor = open(parent.empty() ? "." : parent.c_str(),
                              O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  const absl::Cleanup closer = [&] { close(descriptor); };
  return fsync(descriptor) == 0 ? absl::OkStatus() : Failure("sync", parent);
}

}  // namespace

absl::StatusOr<std::unique_ptr<DataDir>> DataDir::Open(std::string path,
                                                       std::string cluster) {
  if (absl::Status made = CreateDirectories(path); !made.ok()) return made;
  const int descriptor = open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (descriptor < 0) return Failure("open the data directory", path);
  std::unique_ptr<DataDir> directory(
      new DataDir(path, std::move(cluster), descriptor));
  if (flock(descriptor, LOCK_EX | LOCK_NB) != 0) {
    if (errno != EWOULDBLOCK) return Failure("lock", path);
    return absl::FailedPreconditionError(absl::StrCat(
        "the data directory ", path, " is in use by another node"));
  }
  if (faccessat(descriptor, ".", W_OK, AT_EACCESS) != 0) {
    return Failure("write to", path);
  }
  return directory;
}

DataDir::DataDir(std::string path, std::string cluster, int descriptor)
    : path_(std::move(path)),
      cluster_(std::move(cluster)),
      descriptor_(descriptor) {}

DataDir::~DataDir() { close(descriptor_); }

absl::StatusOr<Durable> DataDir::Load() const {
  const std::string path = absl::StrCat(path_, "/", kFile);
  const int file = openat(descriptor_, kFile, O_RDONLY | O_CLOEXEC);
  if (file < 0 && errno == ENOENT) return Durable();
  if (file < 0) return Failure("read", path);
  const absl::Cleanup closer = [&] { close(file); };
  std::string content;
  char buffer[16384];
  while (const ssize_t count = read(file, buffer, sizeof(buffer))) {
    if (count < 0) return Failure("read", path);
    content.append(buffer, count);
  }

  if (content.starts_with(kMagic)) {
    const std::string rest = content.substr(sizeof(kMagic) - 1, 8);
    const size_t digits = rest.find_first_not_of("0123456789");
    if (digits != 0 && digits != std::string::npos && rest[digits] == ' ' &&
        rest.substr(0, digits) != kVersion) {
      return absl::FailedPreconditionError(
          absl::StrCat(path, " has format ", rest.substr(0, digits),
                       ", but this program reads format ", kVersion));
    }
  }
  const std::string body = content.substr(content.find('\n') + 1);
  v1::StoredMembership stored;
  if (content != Header(body) + body || !stored.ParseFromString(body) ||
      (stored.holding() && stored.view().voters().empty())) {
    return absl::DataLossError(absl::StrCat(
        path, " is damaged; delete it to start this node as a new member"));
  }
  if (stored.cluster_name() != cluster_) {
    return absl::FailedPreconditionError(absl::StrCat(
        path, " belongs to the cluster \"", stored.cluster_name(),
        "\", not to \"", cluster_, "\"; use another data directory"));
  }
  return Durable{.self = {stored.node(), stored.incarnation()},
                 .view = std::make_shared<const View>(Decode(stored.view())),
                 .holding = stored.holding(),
                 .vote = stored.vote()};
}

absl::Status DataDir::Store(const Durable& durable) const {
  v1::StoredMembership stored;
  stored.set_node(durable.self.node);
  stored.set_incarnation(durable.self.incarnation);
  Encode(*durable.view, *stored.mutable_view());
  stored.set_holding(durable.holding);
  *stored.mutable_vote() = durable.vote;
  stored.set_cluster_name(cluster_);
  const std::string body = stored.SerializeAsString();

  // A directory that has taken this one's place may be another node's.
  const std::string path = absl::StrCat(path_, "/", kFile);
  struct stat locked = {};
  struct stat named = {};
  if (fstat(descriptor_, &locked) != 0 || stat(path_.c_str(), &named) != 0) {
    return Failure("write", path);
  }
  if (locked.st_dev != named.st_dev || locked.st_ino != named.st_ino) {
    return Failure("write", path, ESTALE);
  }
  return ReplaceFile(path, Header(body) + body);
}

}  // namespace troupe::membership
