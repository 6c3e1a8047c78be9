#include "troupe/cluster/options.h"

#include <chrono>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "troupe/remote/address.h"

namespace troupe {
namespace {

absl::Status CheckSeed(const char* field, const std::string& address) {
  const absl::StatusOr<HostPort> parsed = HostPort::Parse(address);
  if (parsed.ok() && parsed->port != 0) return absl::OkStatus();
  return absl::InvalidArgumentError(
      parsed.ok() ? absl::StrCat(field, ": ", address, " has port 0")
                  : absl::StrCat(field, ": ", parsed.status().message()));
}

}  // namespace

absl::Status CheckClusterOptions(const ClusterOptions& options) {
  absl::Status status;
  for (const std::string& seed : options.seeds)
    status.Update(CheckSeed("seeds", seed));
  if (!options.seed_dns.empty())
    status.Update(CheckSeed("seed_dns", options.seed_dns));
  if (!status.ok()) return status;

  const char* problem = nullptr;
  if (!options.seed_dns.empty() && !options.seeds.empty()) {
    problem = "seed_dns: it and seeds exclude each other";
  } else if (!options.seed_dns.empty() && options.seed_count < 1) {
    problem =
        "seed_dns: needs seed_count, the number of addresses that the name has "
        "when all the seeds run";
  } else if (options.seed_dns.empty() && options.seed_count != 0) {
    problem = "seed_count: goes only with seed_dns";
  } else if (options.min_members < 1) {
    problem = "min_members: must be at least 1";
  } else if (options.drop_after < std::chrono::seconds(2) ||
             options.drop_after > std::chrono::hours(1)) {
    problem = "drop_after: must be between 2s and 1h";
  } else if (!(options.clock_rate >= 0.5 && options.clock_rate <= 2)) {
    problem = "clock_rate: must be from 0.5 to 2";
  }
  return problem ? absl::InvalidArgumentError(problem) : absl::OkStatus();
}

}  // namespace troupe
