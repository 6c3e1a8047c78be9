#include "troupe/cluster/options.h"

#include <chrono>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "troupe/remote/address.h"

namespace troupe {

absl::Status CheckClusterOptions(const ClusterOptions& options) {
  std::vector<std::string> addresses = options.seeds;
  if (!options.seed_dns.empty()) addresses.push_back(options.seed_dns);
  for (const std::string& address : addresses) {
    const absl::StatusOr<HostPort> parsed = HostPort::Parse(address);
    if (!parsed.ok()) {
      return absl::InvalidArgumentError(
          absl::StrCat("bad seed: ", parsed.status().message()));
    }
    if (parsed->port == 0) {
      return absl::InvalidArgumentError(
          absl::StrCat("bad seed: ", address, " has port 0"));
    }
  }
  const char* problem = nullptr;
  if (!options.seed_dns.empty() && !options.seeds.empty()) {
    problem = "seeds and seed_dns exclude each other";
  } else if (!options.seed_dns.empty() && options.seed_count < 1) {
    problem = "seed_dns needs seed_count, the number of its addresses";
  } else if (options.seed_dns.empty() && options.seed_count != 0) {
    problem = "seed_count goes only with seed_dns";
  } else if (options.min_members < 1) {
    problem = "min_members must be at least 1";
  } else if (options.drop_after < std::chrono::seconds(2) ||
             options.drop_after > std::chrono::hours(1)) {
    problem = "drop_after must be between 2s and 1h";
  } else if (!(options.clock_rate >= 0.5 && options.clock_rate <= 2)) {
    problem = "clock_rate must be from 0.5 to 2";
  }
  return problem ? absl::InvalidArgumentError(problem) : absl::OkStatus();
}

}  // namespace troupe
