#ifndef TROUPE_BENCH_WORKLOAD_H_
#define TROUPE_BENCH_WORKLOAD_H_

#include <chrono>
#include <functional>
#include <map>
#include <string>

namespace troupe::bench {

// A file adds a workload by defining one of these at namespace scope.
struct Workload {
  Workload(const char* name, const char* unit, double (*run)());

  static std::map<std::string, Workload>& All();

  const char* unit;
  double (*run)();
};

class Stopwatch {
 public:
  double Seconds() const {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() -
                                         start_)
        .count();
  }

 private:
  const std::chrono::steady_clock::time_point start_ =
      std::chrono::steady_clock::now();
};

}  // namespace troupe::bench

#endif  // TROUPE_BENCH_WORKLOAD_H_
