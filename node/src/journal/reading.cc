#include "node/src/journal/reading.h"

#include <memory>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/time/time.h"
#include "node/src/cli/invoke.h"
#include "node/src/json.h"
#include "node/src/text.h"
#include "troupe/persistence/query.h"

namespace troupe::node {
namespace {

namespace pb = google::protobuf;
using Item = v1::ReadJournalResponse::Item;

void Fill(const ListedStream& listed, Item& item) {
  item.set_offset(listed.offset);
  item.set_type(AsUtf8(listed.stream.type));
  item.set_id(AsUtf8(listed.stream.id));
}

absl::StatusOr<std::string> JsonOf(const StoredEvent& event) {
  const pb::Descriptor* type =
      pb::DescriptorPool::generated_pool()->FindMessageTypeByName(event.type);
  if (type == nullptr) return absl::NotFoundError(event.type);
  const std::unique_ptr<pb::Message> message(
      pb::MessageFactory::generated_factory()->GetPrototype(type)->New());
  if (!message->ParseFromString(event.payload)) return Invalid(event.type);
  return ToJson(*message);
}

void Fill(const StoredEvent& event, Item& item) {
  Fill(ListedStream{event.offset, event.stream}, item);
  item.set_sequence(event.sequence);
  item.set_time(absl::FormatTime("%Y-%m-%dT%H:%M:%E6SZ",
                                 absl::FromChrono(event.time),
                                 absl::UTCTimeZone()));
  item.set_event_type(event.type);
  item.set_idempotency_key(AsUtf8(event.idempotency_key));
  if (absl::StatusOr<std::string> json = JsonOf(event); json.ok()) {
    item.set_json(*std::move(json));
  } else {
    item.set_payload(event.payload);
  }
}

template <class Found>
void ReadPage(std::unique_ptr<Cursor<Found>> cursor,
              Extensions::Done<v1::ReadJournalResponse> done) {
  Future<std::vector<Found>> next = cursor->Next();
  next.Then([cursor = std::move(cursor), done = std::move(done)](
                const absl::StatusOr<std::vector<Found>>& page) {
    if (!page.ok()) return done(page.status());
    v1::ReadJournalResponse response;
    for (const Found& found : *page) Fill(found, *response.add_items());
    done(std::move(response));
  });
}

std::string JsonLine(const Item& item) {
  std::string line = absl::StrCat("{\"offset\":", item.offset(),
                                  ",\"type\":", JsonString(item.type()),
                                  ",\"id\":", JsonString(item.id()));
  if (item.sequence() == 0) return line + "}\n";
  absl::StrAppend(&line, ",\"sequence\":", item.sequence(),
                  ",\"time\":", JsonString(item.time()));
  if (!item.idempotency_key().empty()) {
    absl::StrAppend(&line, ",\"key\":", JsonString(item.idempotency_key()));
  }
  return absl::StrCat(
      line, ",\"eventType\":", JsonString(item.event_type()),
      item.has_json()
          ? ",\"event\":" + item.json()
          : ",\"base64\":" + JsonString(absl::Base64Escape(item.payload())),
      "}\n");
}

int RunJournal(const Arguments& arguments) {
  v1::ReadJournalRequest request;
  request.set_type(arguments.Text("TYPE"));
  request.set_id(arguments.Text("ID"));
  request.set_tag(arguments.Text("--tag"));
  request.set_after(arguments.Integer("--after").value_or(0));
  const bool json = arguments.Has("--json") || !request.id().empty() ||
                    !request.tag().empty();
  std::unique_ptr<Client> client;
  if (const int code = Connect(arguments, client)) return code;
  for (bool first = true;; first = false) {
    v1::ReadJournalResponse page;
    const absl::Status status = Invoke(*client, request, page);
    if (!status.ok()) return Fail(status);
    if (page.items().empty()) {
      if (first) Note("The journal holds none.");
      return kExitOk;
    }
    std::string text;
    for (const Item& item : page.items()) {
      text += json ? JsonLine(item)
                   : Printable(item.type() + " " + item.id()) + "\n";
      request.set_after(item.offset());
    }
    if (const int code = Print(text)) return code;
  }
}

}  // namespace

void ReadJournal(const Journal& journal, const v1::ReadJournalRequest& request,
                 Extensions::Done<v1::ReadJournalResponse> done) {
  const QueryOptions options{.after = request.after()};
  if (!request.tag().empty()) {
    if (!request.type().empty() || !request.id().empty()) {
      return done(Invalid("give a tag, or a type and an id, but not both"));
    }
    return ReadPage(QueryTag(journal, request.tag(), options), std::move(done));
  }
  if (request.id().empty()) {
    return ReadPage(QueryIds(journal, request.type(), options),
                    std::move(done));
  }
  if (request.type().empty()) return done(Invalid("an id needs its type"));
  ReadPage(QueryEvents(journal, {request.type(), request.id()}, options),
           std::move(done));
}

Command JournalCommand() {
  return {.name = "journal",
          .summary = "List the ids in the journal, or print events as JSON.",
          .examples = {"account", "account alice", "--tag withdrawal"},
          .uses = Command::kNode | Command::kTable,
          .options = {{"TYPE", "Only the ids of this type"},
                      {"ID", "Print the events of this one"},
                      {"--tag", "Print the events that have this tag"},
                      {.name = "--after",
                       .doc = "Start after this offset",
                       .kind = Option::kInteger,
                       .max = INT64_MAX}},
          .run = RunJournal};
}

}  // namespace troupe::node
