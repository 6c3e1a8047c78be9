#include "cluster/src/data/exchange.h"

#include <algorithm>
#include <chrono>
#include <optional>

namespace troupe::data {
namespace {

using std::chrono::milliseconds;

// How long a push may trail the digest that tells of it.
constexpr milliseconds kGrace(50);
// Between digests that nobody waits for. Each goes to one peer.
constexpr milliseconds kReminderInterval(100);
// The silence that ends a pull. It grows with each failure.
constexpr milliseconds kPullPatience(1000);
constexpr int kMaxFailedPulls = 4;
constexpr size_t kMaxLacks = 64;

using WireVersions = google::protobuf::RepeatedPtrField<Packet::Version>;

void Encode(const Versions& versions, WireVersions& out) {
  for (const auto& [replica, number] : versions) {
    Packet::Version& version = *out.Add();
    version.set_replica(replica);
    version.set_number(number);
  }
}

Versions Decode(const WireVersions& versions) {
  Versions out;
  for (const auto& version : versions)
    out[version.replica()] = version.number();
  return out;
}

}  // namespace

void Exchange::OnView(const View& view, MemberId self) {
  std::map<MemberId, Peer> before = std::exchange(peers_, {});
  self_ = self;
  for (const Member& member : view.members) {
    if (member.id != self &&
        !peers_.insert(before.extract(member.id)).inserted) {
      peers_[member.id] = {.id = member.id, .address = member.address};
    }
  }
}

void Exchange::OnUnreachable(const std::vector<MemberId>& members) {
  for (auto& [id, peer] : peers_) {
    peer.reachable = !std::ranges::binary_search(members, id);
  }
}

Packet& Exchange::To(const Peer& peer) {
  Packet& packet = outgoing_.emplace_back(Outgoing{peer.address}).packet;
  packet.set_from_node(self_.node);
  packet.set_from_incarnation(self_.incarnation);
  packet.set_to_node(peer.id.node);
  packet.set_to_incarnation(peer.id.incarnation);
  return packet;
}

void Exchange::Receive(Packet packet, Instant now) {
  const auto from =
      peers_.find({packet.from_node(), packet.from_incarnation()});
  if (from == peers_.end() ||
      MemberId{packet.to_node(), packet.to_incarnation()} != self_) {
    return;
  }
  Peer& peer = from->second;
  Push();
  switch (packet.body_case()) {
    case Packet::kPiece:
      return OnPiece(peer, *packet.mutable_piece(), now);
    case Packet::kDigest: {
      const Packet::Digest& digest = packet.digest();
      peer.replica = digest.replica();
      return AddLack(peer, {.versions = Decode(digest.versions()),
                            .pull_at = caught_up ? now + kGrace : now,
                            .stamp = digest.stamp(),
                            .answers = digest.answers(),
                            .caught_up = digest.caught_up()});
    }
    case Packet::kReached:
      peer.confirmed = std::max(peer.confirmed, packet.reached());
      return;
    case Packet::kQuery:
      return SendDigest(peer, packet.query());
    case Packet::kPull:
      return AnswerPull(peer, packet.pull());
    default:
      return;
  }
}

std::vector<Packet::Piece> Exchange::Cut(const std::vector<Step>& steps,
                                         const std::vector<DotRange>& ranges) {
  std::vector<Packet::Piece> pieces;
  ++transfers_;
  for (v1::DataDelta& delta : database_.store().Extract(ranges, piece_bytes_)) {
    Packet::Piece& piece = pieces.emplace_back();
    piece.set_transfer(transfers_);
    piece.set_index(pieces.size() - 1);
    piece.set_more(true);
    *piece.mutable_delta() = std::move(delta);
  }
  pieces.back().set_more(false);
  for (const Step& step : steps) {
    Packet::Piece::Step& out = *pieces.back().add_steps();
    out.set_replica(step.replica);
    out.set_from(step.from);
    out.set_to(step.to);
  }
  return pieces;
}

void Exchange::Push() {
  if (!database_.has_unsent()) return;
  const ReplicaId replica = database_.author().last.replica;
  const uint64_t version = history_.VersionOf(replica);
  std::vector<Step> steps = {{replica, version, version + 1}};
  std::vector<DotRange> touched = database_.TakeUnsent().Ranges();
  if (!peers_.empty()) {
    for (const Packet::Piece& piece : Cut(steps, touched)) {
      for (const auto& [id, peer] : peers_) {
        if (peer.reachable) *To(peer).mutable_piece() = piece;
      }
    }
  }
  history_.Add(std::move(steps), std::move(touched));
}

void Exchange::SendDigest(const Peer& peer, uint64_t answers) {
  Packet::Digest& digest = *To(peer).mutable_digest();
  digest.set_stamp(history_.stamp());
  Encode(history_.Since(peer.confirmed), *digest.mutable_versions());
  digest.set_answers(answers);
  digest.set_caught_up(caught_up);
  digest.set_replica(database_.author().last.replica);
}

void Exchange::AnswerPull(const Peer& peer, const Packet::Pull& pull) {
  const std::vector<Step> steps = history_.StepsFrom(Decode(pull.versions()));
  const std::optional<DotSet> touched = history_.Touched(steps);
  for (Packet::Piece& piece :
       Cut(steps, (touched ? *touched : database_.store().seen()).Ranges())) {
    piece.set_pulled(true);
    *To(peer).mutable_piece() = std::move(piece);
  }
}

// A delta is applied only whole: a part could show a removal without what
// replaced it.
void Exchange::OnPiece(Peer& peer, Packet::Piece& piece, Instant now) {
  Packet::Piece& arriving = peer.arriving;
  const bool more = piece.more();
  const bool awaited = piece.pulled() && peer.id == pulling_from_;
  if (piece.index() == 0) {
    arriving.Swap(&piece);
  } else if (piece.transfer() == arriving.transfer() &&
             piece.index() == arriving.index() + 1) {
    arriving.MergeFrom(piece);
  } else {
    return;
  }
  if (awaited) {
    pull_ends_ = more ? now + kPullPatience : now;
    failed_pulls_ = 0;
  }
  if (!more) Apply(peer, std::exchange(arriving, {}), now);
}

void Exchange::Apply(Peer& peer, const Packet::Piece& whole, Instant now) {
  std::vector<Step> steps;
  for (const Packet::Piece::Step& step : whole.steps()) {
    const uint64_t version = history_.VersionOf(step.replica());
    if (version < step.from()) {
      return AddLack(peer, {{{step.replica(), step.to()}}, now});
    }
    if (version < step.to())
      steps.push_back({step.replica(), version, step.to()});
  }
  if (steps.empty()) return;
  database_.Merge(whole.delta());
  history_.Add(std::move(steps), RangesOf(whole.delta()));
  for (auto& [id, other] : peers_) Settle(other);
}

void Exchange::AddLack(Peer& peer, Peer::Lack lack) {
  // The oldest stay, so that a peer that never pauses is still confirmed.
  if (peer.lacks.size() == kMaxLacks) peer.lacks.pop_back();
  peer.lacks.push_back(std::move(lack));
  Settle(peer);
}

void Exchange::Settle(Peer& peer) {
  uint64_t reached = 0;
  for (; !peer.lacks.empty(); peer.lacks.pop_front()) {
    Peer::Lack& lack = peer.lacks.front();
    std::erase_if(lack.versions, [&](const auto& version) {
      return history_.VersionOf(version.first) >= version.second;
    });
    if (!lack.versions.empty()) break;
    reached = std::max(reached, lack.stamp);
    peer.answered = std::max(peer.answered, lack.answers);
    if (lack.caught_up) peer.vouched = std::max(peer.vouched, lack.answers);
  }
  if (reached > 0) To(peer).set_reached(reached);
}

void Exchange::Urge(uint64_t stamp, uint64_t query) {
  for (const auto& [id, peer] : peers_) {
    if (!peer.reachable) continue;
    if (peer.confirmed < stamp) SendDigest(peer, 0);
    if (peer.vouched < query) To(peer).set_query(query);
  }
}

bool Exchange::Repair(Instant now) {
  Pull(now);
  Remind(now);
  return std::ranges::any_of(peers_, [&](const auto& entry) {
    const Peer& peer = entry.second;
    return peer.reachable &&
           (peer.confirmed < history_.stamp() || !peer.lacks.empty());
  });
}

void Exchange::Pull(Instant now) {
  if (const auto source = peers_.find(pulling_from_);
      source != peers_.end() && source->second.reachable && now < pull_ends_) {
    return;
  }
  Peer* source = nullptr;
  Instant due = now;
  for (auto& [id, peer] : peers_) {
    if (peer.reachable && !peer.lacks.empty() &&
        peer.lacks.front().pull_at <= due) {
      source = &peer;
      due = peer.lacks.front().pull_at;
    }
  }
  if (source == nullptr) return;
  source->lacks.front().pull_at = now;  // If this fails, the others are next.
  pulling_from_ = source->id;
  failed_pulls_ = std::min(failed_pulls_ + 1, kMaxFailedPulls);
  pull_ends_ = now + failed_pulls_ * kPullPatience;
  Encode(history_.Since(0), *To(*source).mutable_pull()->mutable_versions());
}

void Exchange::Remind(Instant now) {
  if (now < next_reminder_) return;
  auto next = peers_.upper_bound(reminded_);
  for (size_t left = peers_.size(); left > 0; --left, ++next) {
    if (next == peers_.end()) next = peers_.begin();
    const Peer& peer = next->second;
    if (peer.reachable && peer.confirmed < history_.stamp()) {
      reminded_ = peer.id;
      next_reminder_ = now + kReminderInterval;
      return SendDigest(peer, 0);
    }
  }
}

}  // namespace troupe::data
