#include "node/src/cli/process.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <thread>

#include "absl/strings/str_cat.h"

namespace troupe::node {
namespace {

bool Redirect(const char* file, int flags, int stream) {
  if (*file == '\0') return true;
  const int descriptor = open(file, flags | O_CLOEXEC, 0600);
  return descriptor >= 0 && dup2(descriptor, stream) >= 0;
}

// Runs between fork and exec, so it makes only async-signal-safe calls.
[[noreturn]] void Become(const Process::Options& options, char** argv,
                         pid_t parent) {
  constexpr int kAppend = O_WRONLY | O_CREAT | O_APPEND;
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  setpgid(0, 0);
  // Outside the foreground group, a write to the terminal could stop it.
  signal(SIGTTOU, SIG_IGN);
  prctl(PR_SET_PDEATHSIG, options.orphan_signal);
  if (getppid() == parent && Redirect("/dev/null", O_RDONLY, STDIN_FILENO) &&
      Redirect(options.stdout_file.c_str(), kAppend, STDOUT_FILENO) &&
      Redirect(options.stderr_file.c_str(), kAppend, STDERR_FILENO)) {
    closefrom(STDERR_FILENO + 1);
    execvp(argv[0], argv);
  }
  _exit(127);
}

}  // namespace

absl::StatusOr<std::unique_ptr<Process>> Process::Start(
    const Options& options) {
  std::vector<char*> argv;
  for (const std::string& word : options.command) {
    argv.push_back(const_cast<char*>(word.c_str()));
  }
  argv.push_back(nullptr);
  const pid_t parent = getpid();
  const pid_t pid = fork();
  if (pid == 0) Become(options, argv.data(), parent);
  if (pid < 0) {
    return absl::ResourceExhaustedError(
        absl::StrCat("cannot start a process: ", std::strerror(errno)));
  }
  return std::unique_ptr<Process>(new Process(pid));
}

Process::~Process() {
  if (exit_code_) return;
  Signal(SIGKILL);
  waitpid(pid_, nullptr, 0);
}

void Process::Signal(int signal) const {
  if (!exit_code_) kill(pid_, signal);
}

std::optional<int> Process::Wait(Duration timeout) {
  const Instant start = BootTime();
  while (!exit_code_) {
    int status;
    if (waitpid(pid_, &status, WNOHANG) == pid_) {
      exit_code_ =
          WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    } else if (BootTime() - start >= timeout) {
      break;
    } else {
      std::this_thread::sleep_for(std::chrono::milliseconds(2));
    }
  }
  return exit_code_;
}

}  // namespace troupe::node
