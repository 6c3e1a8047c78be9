// A chat service. Each room is an entity that numbers what is said in it, a
// topic carries the lines to users on every node, and a replicated set says who
// is present.
#include <map>
#include <set>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "chat.pb.h"
#include "troupe/cluster/pub_sub.h"
#include "troupe/cluster/replicated.h"
#include "troupe/node/node.h"
#include "troupe/node/node_main.h"
#include "troupe/sharding/entity.h"

namespace chat {
namespace {

using troupe::Consistency;
using troupe::Done;
using troupe::ORSet;

constexpr int kLinesKept = 100;

void Keep(Lines& lines, const Line& line) {
  if (lines.lines_size() == kLinesKept)
    lines.mutable_lines()->DeleteSubrange(0, 1);
  *lines.add_lines() = line;
}

std::string TopicOf(const std::string& room) { return "room:" + room; }

class Room : public troupe::CarriedEntity<Lines> {
 public:
  using Accepts = troupe::Messages<Say, History>;

  Line On(const Say& say) {
    const auto& lines = state().lines();
    Line line;
    line.set_number(lines.empty() ? 1 : lines.rbegin()->number() + 1);
    line.set_user(say.user());
    line.set_text(say.text());
    Keep(state(), line);
    topic_.Tell(line);
    return line;
  }
  Lines On(const History&) { return state(); }

 private:
  const troupe::AnyRef topic_ = troupe::PubSub(System()).Topic(TopicOf(id()));
};

// One user in one room. A real one would write to the user's socket.
class Session : public troupe::Actor {
 public:
  using Accepts = troupe::Messages<Line, Fetch>;

  void On(const Line& line) { Keep(unread_, line); }
  Lines On(const Fetch&) { return std::exchange(unread_, {}); }

 private:
  Lines unread_;
};

// The sessions of one node. An element of the set is ROOM, USER and the member
// that has the session, with tabs between.
class Lobby : public troupe::Actor {
 public:
  using Accepts = troupe::Messages<Join, Leave, Fetch, Who,
                                   troupe::ClusterState, troupe::MemberEvent>;

  explicit Lobby(troupe::Node& node) : cluster_(node.cluster()) {
    SetReentrant(true);
    cluster_.Subscribe(Self());
  }

  troupe::Task<absl::Status> On(const Join& join) {
    for (const std::string& name : {TopicOf(join.room()), join.user()}) {
      if (auto valid = troupe::PubSub::CheckName(name); !valid.ok())
        co_return valid;
    }
    const std::string seat = SeatOf(join);
    troupe::AnyRef& session = sessions_[seat];
    if (!session) session = Spawn<Session>(troupe::kAnonymous);
    auto subscribed = pub_sub_.Subscribe(TopicOf(join.room()), session);
    auto present = presence_.Update([&](ORSet& set) { set.Add(seat + Here()); },
                                    Consistency::kMajority);
    absl::Status status = (co_await subscribed).status();
    status.Update((co_await present).status());
    co_return status;
  }

  troupe::Future<Done> On(const Leave& leave) {
    const std::string seat = SeatOf(leave);
    if (const auto session = sessions_.extract(seat)) session.mapped().Stop();
    return presence_.Update([&](ORSet& set) { set.Remove(seat + Here()); },
                            Consistency::kMajority);
  }

  troupe::Task<absl::StatusOr<Lines>> On(const Fetch& fetch) {
    const auto session = sessions_.find(SeatOf(fetch));
    if (session == sessions_.end()) {
      co_return absl::NotFoundError("the user has not joined that room here");
    }
    co_return co_await session->second.Ask<Lines>(fetch);
  }

  troupe::Task<absl::StatusOr<Users>> On(const Who& who) {
    const std::string room = who.room() + "\t";
    const auto seats = co_await presence_.Read(
        [room](const ORSet& set) { return set.Keys(room); },
        Consistency::kMajority);
    if (absl::IsNotFound(seats.status())) co_return Users();
    if (!seats.ok()) co_return seats.status();
    std::set<std::string> names;
    for (const std::string& seat : *seats) {
      names.insert(seat.substr(room.size(), seat.rfind('\t') - room.size()));
    }
    Users users;
    users.mutable_users()->Add(names.begin(), names.end());
    co_return users;
  }

  void On(const troupe::ClusterState&) {}

  // The users of a member that is gone are no longer present. If that was this
  // node, they are again once it has rejoined.
  void On(const troupe::MemberEvent& event) {
    using enum troupe::MemberEvent::Kind;
    const std::string member = NameOf(event.member.id);
    if (event.kind == kRemoved) {
      static_cast<void>(presence_.Update([&](ORSet& set) {
        for (const std::string& seat : set.Keys()) {
          if (seat.ends_with(member)) set.Remove(seat);
        }
      }));
    } else if (event.kind == kJoined && member == Here()) {
      static_cast<void>(presence_.Update([&](ORSet& set) {
        for (const auto& [seat, session] : sessions_) set.Add(seat + member);
      }));
    }
  }

 private:
  template <class Request>
  static std::string SeatOf(const Request& request) {
    return request.room() + "\t" + request.user();
  }
  static std::string NameOf(troupe::MemberId id) {
    return absl::StrCat("\t", absl::Hex(id.node), ".", id.incarnation);
  }
  std::string Here() const { return NameOf(cluster_.state().self); }

  troupe::Cluster& cluster_;
  const troupe::PubSub pub_sub_{System()};
  const troupe::Replicated<ORSet> presence_{System(), "presence"};
  std::map<std::string, troupe::AnyRef> sessions_;
};

}  // namespace
}  // namespace chat

int main(int argc, char** argv) {
  return troupe::NodeMain(argc, argv,
                          troupe::Types()
                              .Add<chat::Room>("chat.Room")
                              .Add<chat::Lobby>("chat.Lobby"));
}
