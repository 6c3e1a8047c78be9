#ifndef TROUPE_SHARDING_SRC_ROSTER_H_
#define TROUPE_SHARDING_SRC_ROSTER_H_

#include <memory>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "troupe/cluster/view.h"

namespace troupe::sharding {

// The current view, with members found in constant time.
class Roster {
 public:
  // Takes a newer view, and returns whether members may have gone.
  bool Update(std::shared_ptr<const View> view) {
    const bool removal = view_ && view->last_removal > view_->number;
    if (removal) positions_.clear();
    view_ = std::move(view);
    // Joiners are the youngest, so only a removal shifts positions.
    for (size_t i = positions_.size(); i < view_->members.size(); ++i) {
      positions_[view_->members[i].id] = i;
    }
    return removal;
  }

  const View& view() const { return *view_; }

  // Null if it is not a member. Valid until the next Update().
  const Member* Find(MemberId id) const {
    const auto found = positions_.find(id);
    return found == positions_.end() ? nullptr : &view_->members[found->second];
  }

 private:
  std::shared_ptr<const View> view_;
  absl::flat_hash_map<MemberId, size_t> positions_;
};

}  // namespace troupe::sharding

#endif  // TROUPE_SHARDING_SRC_ROSTER_H_
