#include "cluster/src/seeds.h"

#include <algorithm>
#include <cstddef>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "cluster/src/change.h"

namespace troupe::membership {
namespace {

constexpr size_t kMaxRemembered = 16;
// Each seed gives those listed before it this much time to propose first.
constexpr Duration kPrecedence = 100ms;

}  // namespace

Seeds::Seeds(Context& context, Links& links)
    : context_(context), links_(links), seeking_since_(context.now) {
  Set(context.config.options.seeds);
}

void Seeds::Set(const std::vector<std::string>& addresses) {
  std::vector<Target> seeds;
  for (const std::string& address : addresses) {
    const auto is_it = [&](const Target& t) { return t.address == address; };
    if (std::any_of(seeds.begin(), seeds.end(), is_it)) continue;
    const auto known = std::find_if(seeds_.begin(), seeds_.end(), is_it);
    if (known == seeds_.end()) next_contact_ = kLongAgo;
    seeds.push_back(known == seeds_.end() ? Target{address} : *known);
  }
  seeds_ = std::move(seeds);
}

void Seeds::StartSeeking() {
  seeking_since_ = context_.now;
  next_contact_ = kLongAgo;
  remembered_.clear();
  for (const Member& member : context_.view().members) {
    if (remembered_.size() == kMaxRemembered) break;
    if (member.address != context_.config.address) {
      remembered_.push_back({member.address});
    }
  }
}

void Seeds::OnPong(const Packet& packet) {
  for (std::vector<Target>* targets : {&seeds_, &remembered_}) {
    for (Target& target : *targets) {
      if (target.address != packet.pong().seed()) continue;
      target.node = packet.node();
      target.answered_at = context_.now;
    }
  }
}

void Seeds::OnViewHeld() { stopped_until_ = context_.now + kFoundingWait; }

void Seeds::Ping(const Target& target) {
  Packet packet;
  packet.mutable_ping()->set_seed(target.address);
  links_.SendDirectly(target.address, std::move(packet));
}

void Seeds::ContactNow() {
  for (const Target& seed : seeds_) Ping(seed);
}

void Seeds::Contact() {
  if (!context_.holding()) {
    if (!context_.Every(kSeek, next_contact_)) return;
    ContactNow();
    for (const Target& target : remembered_) Ping(target);
    return;
  }
  if (seeds_.empty()) return;
  const bool leads = context_.view().voters.front().node == context_.node();
  if (!leads && context_.leased()) {
    if (context_.Every(kQuiet, next_contact_)) {
      Ping(seeds_[next_seed_++ % seeds_.size()]);
    }
    return;
  }
  if (!context_.Every(leads ? kSeek : kRound, next_contact_)) return;
  for (const Target& seed : seeds_) {
    // A seed that is a member is heard from each round in any case.
    if (!context_.leased() ||
        context_.now - links_.HeardAt(seed.node) > kRound + kRetry) {
      Ping(seed);
    }
  }
}

bool Seeds::Answers(const Target& target) const {
  return context_.now - target.answered_at < kQuiet;
}

std::vector<NodeId> Seeds::Answering() const {
  std::vector<NodeId> nodes;
  for (const Target& seed : seeds_) {
    if (Answers(seed) && !Contains(nodes, seed.node)) {
      nodes.push_back(seed.node);
    }
  }
  return nodes;
}

bool Seeds::IsAlone() const {
  return seeds_.empty() && context_.config.options.seed_dns.empty();
}

bool Seeds::IsComplete() const {
  return static_cast<int>(seeds_.size()) >= context_.config.options.seed_count;
}

bool Seeds::HasWaited() {
  if (IsAlone() && remembered_.empty()) return true;
  const auto answers = [&](const Target& target) { return Answers(target); };
  const bool all = std::all_of(seeds_.begin(), seeds_.end(), answers) &&
                   std::all_of(remembered_.begin(), remembered_.end(), answers);
  return context_.Reached(
      std::max(stopped_until_,
               seeking_since_ + (all ? kFoundingWait : kLongFoundingWait)));
}

std::optional<Proposer::Electorate> Seeds::Founders() {
  if (!HasWaited()) return std::nullopt;
  if (IsAlone()) return Proposer::Electorate{{context_.node()}, 1};
  std::vector<NodeId> nodes = Answering();
  const auto self = std::find(nodes.begin(), nodes.end(), context_.node());
  if (!IsComplete() || self == nodes.end() || nodes.size() < Quorum() ||
      !context_.Reached(seeking_since_ + kFoundingWait +
                        (self - nodes.begin()) * kPrecedence)) {
    return std::nullopt;
  }
  return Proposer::Electorate{std::move(nodes), Quorum()};
}

std::string Seeds::Describe() const {
  const ClusterOptions& options = context_.config.options;
  if (!IsComplete()) {
    return absl::StrCat("found no cluster, and ", options.seed_dns, " has ",
                        seeds_.size(), " of the ", options.seed_count,
                        " addresses needed to found one");
  }
  std::vector<std::string> silent;
  for (const Target& seed : seeds_) {
    if (!Answers(seed)) silent.push_back(seed.address);
  }
  if (IsAlone() || Answering().size() >= Quorum()) {
    return "looking for a running cluster before the seeds found one";
  }
  return absl::StrCat("found no cluster, and founding one takes ", Quorum(),
                      " of the ", seeds_.size(), " seeds; ",
                      silent.empty()
                          ? "several of their addresses lead to one node"
                          : "no answer from " + absl::StrJoin(silent, ", "));
}

}  // namespace troupe::membership
