#include "cluster/src/notifier.h"

#include <atomic>
#include <cstddef>
#include <memory>
#include <utility>

#include "cluster/src/membership.h"

namespace troupe::membership {

void Notifier::Publish(const Membership& membership, Instant lease_until) {
  const Durable& state = membership.durable();
  if (!membership.member() || state.self != self_) Drop();
  if (!membership.member() || (view_ == nullptr && membership.released())) {
    return;
  }
  self_ = state.self;
  const bool new_view = view_ != state.view;
  if (new_view) {
    view_ = state.view;
    for (ClusterListener* listener : listeners_) listener->OnView(view_, self_);
  }
  SetLease(lease_until);
  if (unreachable_ != membership.unreachable()) {
    unreachable_ = membership.unreachable();
    for (ClusterListener* listener : listeners_) {
      listener->OnUnreachable(unreachable_);
    }
  }
  if (new_view && view_->Find(self_)->status == MemberStatus::kLeaving &&
      !std::exchange(leaving_, true)) {
    BeginLeaving();
  }
}

void Notifier::Drop() {
  if (view_ == nullptr) return;
  SetLease(Instant::min());
  view_ = nullptr;
  unreachable_.clear();
  leaving_ = false;
  for (ClusterListener* listener : listeners_) listener->OnDropped();
}

void Notifier::SetLease(Instant until) {
  if (std::exchange(lease_until_, until) == until) return;
  for (ClusterListener* listener : listeners_) listener->OnLease(until);
}

void Notifier::BeginLeaving() {
  const auto done =
      [left = std::make_shared<std::atomic<size_t>>(listeners_.size() + 1),
       handed_over = handed_over_, self = self_] {
        if (--*left == 0) handed_over(self);
      };
  for (ClusterListener* listener : listeners_) listener->OnLeaving(done);
  done();
}

}  // namespace troupe::membership
