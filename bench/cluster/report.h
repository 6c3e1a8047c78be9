// What the rows of the cluster benchmark share.
#ifndef TROUPE_BENCH_CLUSTER_REPORT_H_
#define TROUPE_BENCH_CLUSTER_REPORT_H_

#include <chrono>
#include <cstdlib>
#include <iostream>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "troupe/core/time.h"

namespace troupe::test {

inline constexpr double kMebibyte = 1 << 20;

// The daemons die with this process, and their folders stay.
inline void Must(const absl::Status& status) {
  if (status.ok()) return;
  std::cerr << status.message() << "\n";
  std::_Exit(1);
}

inline void Report(std::string_view what, const std::string& figure) {
  std::cout << what << ": " << figure << std::endl;
}

inline double Seconds(Duration duration) {
  return std::chrono::duration<double>(duration).count();
}

}  // namespace troupe::test

#endif  // TROUPE_BENCH_CLUSTER_REPORT_H_
