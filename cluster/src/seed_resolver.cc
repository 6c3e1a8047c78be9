#include "cluster/src/seed_resolver.h"

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "cluster/src/timing.h"
#include "troupe/remote/address.h"
#include "troupe/remote/internal/hosts.h"

namespace troupe::membership {
namespace {

// Lookups slow down from the first to the second while nothing changes.
constexpr Duration kMinInterval = 100ms;
constexpr Duration kMaxInterval = 1s;

SeedResolver::Answer LookUp(const std::string& host, int port,
                            bool prefer_ipv6) {
  const auto found = remote_internal::LookUpHost(host);
  if (!found.ok()) return found.status();
  std::set<std::string> preferred;
  std::set<std::string> others;
  for (const remote_internal::IpAddress& each : *found) {
    (each.is_ipv6() == prefer_ipv6 ? preferred : others)
        .insert(HostPort{each.text, port}.ToString());
  }
  const std::set<std::string>& chosen = preferred.empty() ? others : preferred;
  return std::vector<std::string>(chosen.begin(), chosen.end());
}

}  // namespace

struct SeedResolver::Shared {
  std::mutex mutex;
  std::condition_variable wake;
  bool stopping = false;
  bool looking_up = false;
};

SeedResolver::SeedResolver(std::string host, int port, bool prefer_ipv6,
                           std::function<void(Answer)> on_change)
    : shared_(std::make_shared<Shared>()),
      thread_([shared = shared_, host = std::move(host), port, prefer_ipv6,
               on_change = std::move(on_change)] {
        std::optional<Answer> last;
        Duration interval = kMinInterval;
        std::unique_lock lock(shared->mutex);
        while (!shared->stopping) {
          shared->looking_up = true;
          lock.unlock();
          const Answer answer = LookUp(host, port, prefer_ipv6);
          lock.lock();
          shared->looking_up = false;
          if (!shared->stopping && (!last || *last != answer)) {
            last = answer;
            interval = kMinInterval;
            on_change(answer);
          }
          shared->wake.wait_for(lock, interval,
                                [&] { return shared->stopping; });
          interval = std::min(2 * interval, kMaxInterval);
        }
      }) {}

SeedResolver::~SeedResolver() {
  std::unique_lock lock(shared_->mutex);
  shared_->stopping = true;
  const bool blocked = shared_->looking_up;
  lock.unlock();
  shared_->wake.notify_one();
  blocked ? thread_.detach() : thread_.join();
}

}  // namespace troupe::membership
