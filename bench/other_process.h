#ifndef TROUPE_BENCH_OTHER_PROCESS_H_
#define TROUPE_BENCH_OTHER_PROCESS_H_

#include <sys/types.h>

#include <map>
#include <string>

namespace troupe::bench {

// What `troupe-bench --serve NAME ARGUMENT` runs. A file adds one by defining
// it at namespace scope.
struct Server {
  Server(const char* name, void (*serve)(const std::string& argument));

  static std::map<std::string, void (*)(const std::string&)>& All();

  // For `serve`: tells the parent its address, and waits for it to finish.
  static void AnnounceAndWait(const std::string& address);
};

// Runs a Server in a child process for as long as it lives.
class OtherProcess {
 public:
  explicit OtherProcess(std::string server, std::string argument = "");
  OtherProcess(const OtherProcess&) = delete;
  ~OtherProcess();

  const std::string& address() const { return address_; }

 private:
  pid_t pid_ = 0;
  int socket_ = -1;
  std::string address_;
};

}  // namespace troupe::bench

#endif  // TROUPE_BENCH_OTHER_PROCESS_H_
