#include "troupe/streams/files.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <memory>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "troupe/core/internal/utf8.h"

namespace troupe::streams {
namespace {

using troupe::internal::kByteOrderMark;

// How much one blocking call reads, and how much gathers for one to write.
constexpr size_t kChunkBytes = 128 << 10;
// How long one call waits for a quiet pipe, and so holds up a cancellation.
constexpr int kPollMilliseconds = 50;

// A write to a pipe that has lost its reader fails with EPIPE, and not by a
// signal that ends the process. Handling that signal is the program's business.
ssize_t WriteQuietly(int fd, std::string_view bytes) {
  sigset_t broken_pipe;
  sigset_t before;
  sigemptyset(&broken_pipe);
  sigaddset(&broken_pipe, SIGPIPE);
  pthread_sigmask(SIG_BLOCK, &broken_pipe, &before);
  const ssize_t count =
      TEMP_FAILURE_RETRY(write(fd, bytes.data(), bytes.size()));
  const int error = errno;
  // A write that is cut short may have raised it too.
  const timespec at_once = {};
  if (count != std::ssize(bytes)) sigtimedwait(&broken_pipe, nullptr, &at_once);
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  errno = error;
  return count;
}

// Opens at its first use. A stage shares it with its one blocking call.
class File {
 public:
  File(std::string path, int flags) : path_(std::move(path)), flags_(flags) {}
  File(const File&) = delete;
  ~File() {
    if (fd_ >= 0) close(fd_);
  }

  const std::string& path() const { return path_; }
  bool at_end() const { return at_end_; }
  // Whether Write has to be called again, for a pipe with no reader or no room.
  bool behind() const { return behind_; }

  // Fills `chunk`, which is empty at the end or if nothing has come in time.
  absl::Status Read() {
    if (!Open()) return Error("open");
    chunk.clear();
    // This comes first: a pipe that has had no writer yet reads as ended.
    pollfd input = {.fd = fd_, .events = POLLIN, .revents = 0};
    const int ready = poll(&input, 1, kPollMilliseconds);
    if (ready < 0 && errno != EINTR) return Error("read");
    if (ready <= 0) return absl::OkStatus();
    chunk.resize(kChunkBytes);
    const ssize_t count =
        TEMP_FAILURE_RETRY(read(fd_, chunk.data(), chunk.size()));
    if (count < 0 && errno != EAGAIN) return Error("read");
    chunk.resize(count < 0 ? 0 : static_cast<size_t>(count));
    at_end_ = count == 0;
    return absl::OkStatus();
  }

  // Empties `chunk`, unless it is then behind.
  absl::Status Write() {
    behind_ = true;
    if (!Open()) {
      if (!OpenWouldWait()) return Error("open");
      poll(nullptr, 0, kPollMilliseconds);
      return absl::OkStatus();
    }
    while (written_ < chunk.size()) {
      const ssize_t count =
          WriteQuietly(fd_, std::string_view(chunk).substr(written_));
      if (count < 0) {
        if (errno != EAGAIN) return Error("write");
        pollfd output = {.fd = fd_, .events = POLLOUT, .revents = 0};
        poll(&output, 1, kPollMilliseconds);
        return absl::OkStatus();
      }
      written_ += static_cast<size_t>(count);
    }
    behind_ = false;
    written_ = 0;
    chunk.clear();
    return absl::OkStatus();
  }

  absl::Status Close(bool sync) {
    if (sync && fsync(fd_) != 0) return Error("sync");
    return close(std::exchange(fd_, -1)) == 0 ? absl::OkStatus()
                                              : Error("close");
  }

  std::string chunk;

 private:
  bool Open() {
    if (fd_ < 0)
      fd_ = open(path_.c_str(), flags_ | O_NONBLOCK | O_CLOEXEC, 0666);
    return fd_ >= 0;
  }

  // After Open has failed: a pipe has no reader yet, or a lease is being
  // broken.
  bool OpenWouldWait() const {
    struct stat facts;
    return errno == EAGAIN ||
           (errno == ENXIO && stat(path_.c_str(), &facts) == 0 &&
            S_ISFIFO(facts.st_mode));
  }

  absl::Status Error(const char* verb) const {
    const int error = errno;
    return absl::ErrnoToStatus(error,
                               absl::StrCat("cannot ", verb, " ", path_));
  }

  const std::string path_;
  const int flags_;
  int fd_ = -1;
  size_t written_ = 0;  // Of `chunk`.
  bool at_end_ = false;
  bool behind_ = false;
};

class LinesStage final : public Stage<std::string> {
 public:
  LinesStage(const Context& context, const std::string& path, size_t limit)
      : context_(context),
        limit_(limit),
        file_(std::make_shared<File>(path, O_RDONLY)) {}

  void Pull(Outlet<std::string>& out) override {
    if (const std::optional<absl::StatusOr<Done>> read = read_.Take()) {
      if (!read->ok()) return out.Fail(read->status());
      unread_ = file_->chunk;
      if (file_->at_end()) {
        if (!line_.empty()) EndLine(out);
        return out.Complete();
      }
    }
    while (out.demand() > 0 && !unread_.empty() && !out.ended()) Cut(out);
    if (out.demand() > 0 && !read_ && !out.ended()) {
      read_.Start(context_, context_.RunBlocking(
                                [file = file_] { return file->Read(); }));
    }
  }

 private:
  void Cut(Outlet<std::string>& out) {
    const size_t end = unread_.find('\n');
    const bool whole = end != std::string_view::npos;
    line_ += unread_.substr(0, end);
    unread_.remove_prefix(whole ? end + 1 : unread_.size());
    if (at_start_) {
      // The mark may come in pieces, and does not count towards the limit.
      const bool marked = line_.starts_with(kByteOrderMark);
      if (!marked && !whole && kByteOrderMark.starts_with(line_)) return;
      if (marked) line_.erase(0, kByteOrderMark.size());
      at_start_ = false;
    }
    if (whole && line_.ends_with('\r')) line_.pop_back();
    // One byte beyond the limit may yet turn out to be part of the line's end.
    if (whole || (line_.size() > 1 && line_.size() - 1 > limit_)) EndLine(out);
  }

  void EndLine(Outlet<std::string>& out) {
    ++number_;
    if (line_.size() <= limit_) return out.Push(std::exchange(line_, {}));
    out.Fail(absl::ResourceExhaustedError(
        absl::StrCat("line ", number_, " of ", file_->path(),
                     " is longer than ", limit_, " bytes")));
  }

  const Context context_;
  const size_t limit_;
  const std::shared_ptr<File> file_;
  Pending<Done> read_;
  std::string_view unread_;  // In the file's chunk.
  std::string line_;
  uint64_t number_ = 0;
  bool at_start_ = true;
};

// What gathers during one write is the next.
class FileStage final : public Stage<uint64_t> {
 public:
  FileStage(const Context& context, const Source<std::string>& source,
            const std::string& path, const FileOptions& options)
      : context_(context),
        options_(options),
        file_(std::make_shared<File>(
            path, O_WRONLY | O_CREAT | (options.append ? O_APPEND : O_TRUNC))),
        in_(context, source) {
    // A path that cannot be opened then fails before any element is taken.
    Write(/*last=*/false);
  }

  void Pull(Outlet<uint64_t>& out) override {
    if (const std::optional<absl::StatusOr<Done>> written = write_.Take()) {
      if (!written->ok()) return out.Fail(written->status());
      if (file_->behind()) {
        WriteChunk();
      } else if (closing_) {
        if (in_.ending().status.ok()) out.Push(bytes_);
        return in_.PassEnding(out);
      } else {
        opened_ = true;
      }
    }
    in_.Request(HasRoom() ? kUnlimited : 0);
    while (HasRoom() && !in_.empty())
      absl::StrAppend(&gathered_, in_.Pop(), options_.after_each);
    if (!write_ && (!gathered_.empty() || in_.finished()))
      Write(in_.finished());
  }

 private:
  bool HasRoom() const { return opened_ && gathered_.size() < kChunkBytes; }

  void Write(bool last) {
    closing_ = last;
    bytes_ += gathered_.size();
    file_->chunk.swap(gathered_);
    WriteChunk();
  }

  void WriteChunk() {
    const auto write = [file = file_, last = closing_, sync = options_.sync] {
      const absl::Status written = file->Write();
      return written.ok() && last && !file->behind() ? file->Close(sync)
                                                     : written;
    };
    write_.Start(context_, context_.RunBlocking(write));
    context_.PullAgain();
  }

  const Context context_;
  const FileOptions options_;
  const std::shared_ptr<File> file_;
  Pending<Done> write_;
  std::string gathered_;
  uint64_t bytes_ = 0;
  bool opened_ = false;
  bool closing_ = false;
  Inlet<std::string> in_;
};

}  // namespace

Source<std::string> FileLines(std::string path, size_t max_line_bytes) {
  return MakeSource<LinesStage>(std::move(path), max_line_bytes);
}

Sink<std::string, uint64_t> ToFile(std::string path, FileOptions options) {
  return Sink<std::string, uint64_t>(
      Flow<std::string>().Add<FileStage>(std::move(path), std::move(options)));
}

}  // namespace troupe::streams
