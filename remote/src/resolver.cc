#include "remote/src/resolver.h"

#include <netdb.h>

#include <thread>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "troupe/remote/internal/hosts.h"

namespace troupe::remote_internal {
namespace {

constexpr size_t kMostLookups = 256;  // Each holds a thread.

absl::StatusOr<std::string> LookUp(const HostPort& address, int flags) {
  const auto found = LookUpHost(address.host, flags);
  if (!found.ok()) return found.status();
  // A target has one family, and gRPC dials a mapped address by IPv4.
  std::vector<std::string> targets;
  for (const IpAddress& each : *found) {
    targets.push_back(absl::StrCat(
        each.is_ipv6() ? "[" : "[::ffff:",
        absl::StrReplaceAll(each.text, {{"%", "%25"}}), "]:", address.port));
  }
  return "ipv6:" + absl::StrJoin(targets, ",");
}

}  // namespace

void Resolver::Resolve(const std::string& address, const Done& done) {
  const absl::StatusOr<HostPort> parsed = HostPort::Parse(address);
  if (!parsed.ok()) return done(parsed.status());
  if (const auto number = LookUp(*parsed, AI_NUMERICHOST); number.ok())
    return done(number);
  const size_t place = Enqueue(address, done);
  if (place == 0) {
    return done(absl::UnavailableError(
        absl::StrCat(kMostLookups, " names are being resolved already")));
  }
  if (place > 1) return;
  std::thread([self = shared_from_this(), address, name = *parsed] {
    const absl::StatusOr<std::string> target = LookUp(name, 0);
    for (const Done& dial : self->TakeWaiting(address)) dial(target);
  }).detach();
}

size_t Resolver::Enqueue(const std::string& address, const Done& done) {
  Lock lock(mutex_);
  if (waiting_.size() >= kMostLookups && !waiting_.contains(address)) return 0;
  std::vector<Done>& dials = waiting_[address];
  dials.push_back(done);
  return dials.size();
}

std::vector<Resolver::Done> Resolver::TakeWaiting(const std::string& address) {
  Lock lock(mutex_);
  return std::move(waiting_.extract(address).mapped());
}

}  // namespace troupe::remote_internal
