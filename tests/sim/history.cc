#include "tests/sim/history.h"

#include <memory>
#include <set>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"

namespace troupe::sim {

std::string Describe(const View& view) {
  std::string text =
      absl::StrCat("view ", view.lineage % 1000, ".", view.number, ":");
  for (const Member& member : view.members) {
    absl::StrAppend(&text, " ", member.address, "#", member.id.incarnation, " ",
                    std::string(ToString(member.status)),
                    view.IsVoter(member.id.node) ? "*," : ",");
  }
  for (const Voter& voter : view.voters) {
    if (view.FindNode(voter.node) == nullptr) {
      absl::StrAppend(&text, " ", voter.address, " out*,");
    }
  }
  text.pop_back();
  return text;
}

absl::Status History::OnView(const std::shared_ptr<const View>& view,
                             Duration now) {
  const auto [known, is_new] =
      views_.try_emplace({view->lineage, view->number}, view);
  if (!is_new) {
    if (*known->second == *view) return absl::OkStatus();
    return absl::InternalError(
        absl::StrCat("two views have one number: ", Describe(*known->second),
                     " and ", Describe(*view)));
  }
  std::shared_ptr<const View>& head = heads_[view->lineage];
  if (head != nullptr && head->number > view->number) return absl::OkStatus();
  head = latest_ = view;

  std::set<std::string_view> addresses;
  std::set<MemberId> ids;
  for (const Member& member : view->members) {
    ids.insert(member.id);
    if (!addresses.insert(member.address).second) {
      return absl::InternalError("two members share an address in " +
                                 Describe(*view));
    }
    if (admitted_in_.try_emplace(member.id, member.since).first->second !=
        member.since) {
      return absl::InternalError("a removed member is back in " +
                                 Describe(*view));
    }
  }
  for (const auto& [id, lease] : leases_) {
    if (lease.lineage == view->lineage && lease.until > now &&
        !ids.contains(id)) {
      return absl::InternalError("a lease outlives its holder's removal by " +
                                 Describe(*view));
    }
  }
  return absl::OkStatus();
}

absl::Status History::OnLease(Lineage lineage, MemberId id, Duration until,
                              Duration now) {
  if (!check_leases_ || until <= now) return absl::OkStatus();
  leases_[id] = {lineage, until};
  if (heads_.at(lineage)->Find(id) == nullptr) {
    return absl::InternalError("a lease went to a node that is out of " +
                               Describe(*heads_.at(lineage)));
  }
  if (heads_.size() == 1) return absl::OkStatus();
  for (const auto& [other, lease] : leases_) {
    if (lease.lineage != lineage && lease.until > now) {
      return absl::InternalError("two clusters hold leases at once");
    }
  }
  return absl::OkStatus();
}

}  // namespace troupe::sim
