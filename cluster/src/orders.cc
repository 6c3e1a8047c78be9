#include "cluster/src/orders.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "cluster/src/change.h"

namespace troupe::membership {
namespace {

// The member at `address`, or else the voter, or else nobody.
MemberId Identify(const View& view, const std::string& address) {
  if (const Member* member = view.FindAddress(address)) return member->id;
  for (const Voter& voter : view.voters) {
    if (voter.address == address) return {voter.node};
  }
  return {};
}

}  // namespace

Packet MakeOrder(Packet::Order::Kind kind, MemberId to) {
  Packet packet;
  packet.mutable_order()->set_kind(kind);
  packet.mutable_order()->set_node(to.node);
  packet.mutable_order()->set_incarnation(to.incarnation);
  return packet;
}

absl::Status Orders::Add(Packet::Order::Kind kind,
                         const std::vector<std::string>& addresses,
                         Instant deadline, bool cut_off) {
  if (!context_.holding()) {
    return absl::FailedPreconditionError("this node is in no cluster");
  }
  std::vector<Order> orders = orders_;
  for (const std::string& address : addresses) {
    const MemberId target = Identify(context_.view(), address);
    if (target.node == 0) {
      return absl::NotFoundError(
          absl::StrCat("no member has the address ", address));
    }
    orders.push_back(
        {kind, context_.view().lineage, target, address, deadline});
  }
  if (kind == Packet::Order::DOWN && cut_off) {
    if (const std::string other = Unaccounted(orders); !other.empty()) {
      return absl::FailedPreconditionError(absl::StrCat(
          "a majority of the voters is out of reach, and ", other,
          " may still be running; once every silent node is stopped, run: ",
          WayOn()));
    }
  }
  orders_ = std::move(orders);
  next_send_ = kLongAgo;
  OnView();
  return absl::OkStatus();
}

bool Orders::Pending(const std::vector<std::string>& addresses) const {
  return std::any_of(orders_.begin(), orders_.end(), [&](const Order& order) {
    return Contains(addresses, order.address);
  });
}

void Orders::OnView() {
  const View& view = context_.view();
  std::erase_if(orders_, [&](const Order& order) {
    if (!context_.holding() || view.lineage != order.lineage) return true;
    const Member* member = view.Find(order.target);
    if (order.kind == Packet::Order::LEAVE) {
      return member == nullptr || member->status == MemberStatus::kLeaving;
    }
    return order.target.incarnation == 0
               ? !view.IsVoter(order.target.node) ||
                     view.FindNode(order.target.node) != nullptr
               : member == nullptr;
  });
}

std::string Orders::Unaccounted(const std::vector<Order>& orders) const {
  for (const Voter& silent : links_.Silent()) {
    if (std::none_of(orders.begin(), orders.end(), [&](const Order& order) {
          return order.kind == Packet::Order::DOWN &&
                 order.target.node == silent.node;
        })) {
      return silent.address;
    }
  }
  return "";
}

void Orders::OnRefounding(NodeId rival) {
  if (rival < context_.node()) refound_at_ = kNever;
}

bool Orders::Advance(bool cut_off) {
  std::erase_if(orders_, [&](const Order& order) {
    return context_.Reached(order.deadline);
  });
  if (orders_.empty() || !cut_off || links_.Silent().empty() ||
      !Unaccounted(orders_).empty()) {
    refound_at_ = kNever;
  } else if (refound_at_ == kNever) {
    refound_at_ = context_.now + context_.drop_after();
  }
  if (orders_.empty()) return false;

  if (context_.Every(kRound, next_send_)) {
    for (const Order& order : orders_) {
      links_.Send(order.target.node, MakeOrder(order.kind, order.target));
    }
    for (const Member& member : context_.view().members) {
      if (refound_at_ == kNever) break;
      links_.Send(member, MakeOrder(Packet::Order::REFOUNDING, {}));
    }
  }
  return context_.Reached(refound_at_);
}

std::string Orders::WayOn() const {
  std::string command = "troupe down";
  for (const Voter& silent : links_.Silent()) {
    absl::StrAppend(&command, " ", silent.address);
  }
  return absl::StrCat(command, " --node ", context_.config.address);
}

}  // namespace troupe::membership
