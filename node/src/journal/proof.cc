#include "node/src/journal/proof.h"

#include <utility>
#include <vector>

#include "troupe/remote/remote.h"
#include "troupe/v1/journal_calls.pb.h"

namespace troupe::node {
namespace {

constexpr char kService[] = "journal";
constexpr Duration kAskTimeout = std::chrono::seconds(1);

void Answer(const Journal& journal, std::string key, const AnyRef& asker) {
  journal.ReadNote(std::move(key))
      .Then([asker](absl::StatusOr<std::string> value) {
        v1::JournalNote note;
        note.set_value(value.value_or(""));
        Message reply = value.ok() ? Message::Of(std::move(note))
                                   : Message::Of(Failure{value.status()});
        reply.MarkReply();
        asker.Deliver(std::move(reply));
      });
}

}  // namespace

SharingProof::SharingProof(NodeHost& host, Journal journal)
    : host_(host), journal_(std::move(journal)) {
  host_.remote().Serve(
      kService, [this](const std::string&, std::string_view, Message message) {
        const v1::JournalNote* note = message.As<v1::JournalNote>();
        if (note != nullptr && proven_) {
          Answer(journal_, note->key(), message.sender());
        } else {
          message.sender().Deliver(Message::Of(
              Failure{absl::UnavailableError("it has no proof of its own")}));
        }
        return Receipt::Accepted();
      });
}

SharingProof::~SharingProof() { host_.remote().Serve(kService, nullptr); }

std::optional<absl::Status> SharingProof::Try() {
  const ClusterState state = host_.cluster().state();
  const Member* self = state.view->Find(state.self);
  if (self == nullptr) return std::nullopt;
  bool has_elder = false;
  std::vector<std::string> reachable;
  for (const Member& member : state.view->members) {
    if (&member == self) break;
    if (!member.terms.contains(kJournalTerm)) continue;
    has_elder = true;
    if (state.IsReachable(member.id)) reachable.push_back(member.address);
  }
  std::optional<absl::Status> verdict;
  if (!has_elder) {
    verdict = absl::OkStatus();
  } else if (!reachable.empty()) {
    verdict = Ask(reachable[attempts_++ % reachable.size()]);
  }
  proven_ = verdict && verdict->ok();
  return verdict;
}

std::optional<absl::Status> SharingProof::Ask(const std::string& member) {
  v1::JournalNote request;
  request.set_key("joiner " + host_.address());
  written_ = written_ || journal_.WriteNote(request.key(), note_).Wait().ok();
  if (!written_) return std::nullopt;
  const absl::StatusOr<v1::JournalNote> seen =
      host_.remote()
          .OpenChannel(member, kService)
          .At("note")
          .Ask<v1::JournalNote>(request, kAskTimeout)
          .Wait();
  if (!seen.ok()) return std::nullopt;
  static_cast<void>(journal_.WriteNote(request.key(), ""));
  if (seen->value() == note_) return absl::OkStatus();
  return absl::FailedPreconditionError(
      std::string(kJournalTerm) + " is only a copy of the members': " + member +
      " does not see what this node writes; check journal.url");
}

}  // namespace troupe::node
