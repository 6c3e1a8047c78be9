#include "remote/src/ask_table.h"

#include <utility>

namespace troupe::remote_internal {

AskTable::AskTable(uint64_t random) {
  for (uint64_t i = 0; i < kStripes; ++i) {
    Lock lock(stripes_[i].lock);
    stripes_[i].last_id = random * kStripes + i;
  }
}

uint64_t AskTable::Add(AnyRef asker, uint64_t session, uint64_t stripe_hint) {
  Stripe& stripe = stripes_[stripe_hint % kStripes];
  Lock lock(stripe.lock);
  stripe.sweeper.SweepIfDue(stripe.entries, [](const auto& entry) {
    return entry.second.asker.recipient()->Finished();
  });
  stripe.last_id += kStripes;
  stripe.entries.try_emplace(stripe.last_id, Entry{std::move(asker), session});
  return stripe.last_id;
}

AnyRef AskTable::Take(uint64_t id) {
  Stripe& stripe = stripes_[id % kStripes];
  Lock lock(stripe.lock);
  const auto found = stripe.entries.find(id);
  if (found == stripe.entries.end()) return AnyRef();
  AnyRef asker = std::move(found->second.asker);
  stripe.entries.erase(found);
  return asker;
}

std::vector<AnyRef> AskTable::TakeAllOf(uint64_t session) {
  std::vector<AnyRef> askers;
  for (Stripe& stripe : stripes_) {
    Lock lock(stripe.lock);
    absl::erase_if(stripe.entries, [&](const auto& entry) {
      if (entry.second.session == session) askers.push_back(entry.second.asker);
      return entry.second.session == session;
    });
  }
  return askers;
}

}  // namespace troupe::remote_internal
