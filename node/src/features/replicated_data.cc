// The keys, calls and command of replicated data. pub_sub.cc starts it.
#include <algorithm>
#include <chrono>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/strip.h"
#include "node/src/cli/call.h"
#include "node/src/cli/invoke.h"
#include "node/src/feature.h"
#include "node/src/gateway/node_gateway.h"
#include "troupe/cluster/replicated.h"
#include "troupe/cluster/services.h"
#include "troupe/v1/data.pb.h"

namespace troupe::node {
namespace {

using Json = google::protobuf::Value;

// The largest whole number that every reader of JSON keeps exact.
constexpr int64_t kExact = int64_t{1} << 53;

void Describe(absl::string_view type, const data::Place& place, Json& out) {
  std::string inner = LWWRegister::TypeName();
  if (absl::ConsumePrefix(&type, "ORMap<") && absl::ConsumeSuffix(&type, ">")) {
    inner = std::string(type);
    type = "";
  }
  if (type.empty() || type == LWWMap::TypeName()) {
    auto& fields = *out.mutable_struct_value()->mutable_fields();
    for (const std::string& key : place.Keys()) {
      Describe(inner, place.Child(key), fields[AsUtf8(key)]);
    }
  } else if (type == GSet::TypeName() || type == ORSet::TypeName()) {
    auto& list = *out.mutable_list_value();
    for (const std::string& element : place.Keys()) {
      list.add_values()->set_string_value(AsUtf8(element));
    }
  } else if (type == troupe::Flag::TypeName()) {
    out.set_bool_value(troupe::Flag(place).value());
  } else if (type == LWWRegister::TypeName()) {
    out.set_string_value(AsUtf8(LWWRegister(place).value()));
  } else if (const int64_t count = place.Count();
             count >= -kExact && count <= kExact) {
    out.set_number_value(static_cast<double>(count));
  } else {
    out.set_string_value(absl::StrCat(count));
  }
}

absl::StatusOr<v1::ListDataResponse> List(const ActorSystem& system) {
  const absl::StatusOr<std::vector<DataKey>> keys = ListReplicated(system);
  if (!keys.ok()) return keys.status();
  v1::ListDataResponse response;
  for (const DataKey& key : *keys) {
    v1::ListDataResponse::Key& row = *response.add_keys();
    row.set_key(AsUtf8(key.key));
    row.set_type(key.type);
    row.set_deleted(key.type.empty());
    row.set_members(key.members);
    row.set_entries(key.entries);
    row.set_bytes(key.bytes);
  }
  return response;
}

absl::StatusOr<v1::GetDataResponse> Get(const ActorSystem& system,
                                        const v1::GetDataRequest& request) {
  const std::vector<std::string> levels = {"local", "majority", "all"};
  const auto level = request.consistency().empty()
                         ? levels.begin()
                         : std::ranges::find(levels, request.consistency());
  if (level == levels.end()) {
    return Invalid(Unknown("consistency", request.consistency(), levels));
  }
  v1::GetDataResponse response;
  response.set_key(request.key());
  const absl::Status status =
      AnyReplicated(system, request.key())
          .Inspect(
              [&](const std::string& type, const data::Place& place) {
                response.set_type(type);
                Describe(type, place, *response.mutable_value());
                return Message::Of(Done{});
              },
              static_cast<Consistency>(level - levels.begin()),
              kDefaultAskTimeout)
          .Wait()
          .status();
  if (!status.ok()) return status;
  return response;
}

// A line for each element or value, led by the keys of the maps around it.
void Flatten(const Json& value, const std::string& keys, std::string& text) {
  const size_t before = text.size();
  const auto line = [&](const absl::AlphaNum& last) {
    absl::StrAppend(&text, keys, last, "\n");
  };
  if (value.has_struct_value()) {
    std::map<std::string, const Json*> sorted;
    for (const auto& field : value.struct_value().fields()) {
      sorted[field.first] = &field.second;
    }
    for (const auto& [key, inner] : sorted) {
      Flatten(*inner, keys + Printable(key) + "\t", text);
    }
  } else if (value.has_list_value()) {
    for (const Json& element : value.list_value().values()) {
      Flatten(element, keys, text);
    }
  } else if (value.has_number_value()) {
    line(static_cast<int64_t>(value.number_value()));
  } else if (value.has_bool_value()) {
    line(value.bool_value() ? "true" : "false");
  } else {
    line(Printable(value.string_value()));
  }
  if (text.size() == before && !keys.empty()) line("");
}

int PrintKey(const Arguments& arguments) {
  v1::GetDataRequest request;
  request.set_key(arguments.Text("KEY"));
  request.set_consistency(arguments.Text("--consistency"));
  v1::GetDataResponse response;
  if (const int code = Invoke(arguments, request, response)) return code;
  if (arguments.Has("--json")) return Show(arguments, response, {});
  std::string text;
  Flatten(response.value(), "", text);
  return Print(text);
}

int RunData(const Arguments& arguments) {
  if (arguments.Has("KEY")) return PrintKey(arguments);
  if (arguments.Has("--consistency")) {
    return Fail(kExitBadInput, "--consistency needs a KEY");
  }
  v1::ListDataResponse response;
  if (const int code = Invoke(arguments, v1::ListDataRequest(), response)) {
    return code;
  }
  Table table = {{"KEY", "TYPE", "MEMBERS", "BYTES"}};
  for (const auto& key : response.keys()) {
    table.push_back({key.key(), key.deleted() ? "deleted" : key.type(),
                     absl::StrCat(key.members()), absl::StrCat(key.bytes())});
  }
  return Show(arguments, response, std::move(table));
}

class CallsPart final : public Part {
 public:
  explicit CallsPart(NodeHost& host) : host_(host) {}

  absl::Status Start() override {
    const ActorSystem& system = host_.system();
    Extensions& extensions = host_.gateway().extensions();
    extensions.AddBlockingCall<v1::ListDataRequest, v1::ListDataResponse>(
        "GET", "/v1/data", [&system](const auto&) { return List(system); });
    extensions.AddBlockingCall<v1::GetDataRequest, v1::GetDataResponse>(
        "GET", "/v1/data/",
        [&system](const auto& request) { return Get(system, request); });
    return {};
  }

 private:
  NodeHost& host_;
};

class ReplicatedData final : public Feature {
 public:
  Keys TopKeys(Config& config, const Types&) const override {
    return {
        {"replicated_data", "The keys of which every member holds a replica.",
         Section({{"prune_after",
                   "How long a node must have been gone before its shares "
                   "of counters are folded together. Keep it equal on all "
                   "nodes.",
                   Time(&config.Section<ClusterServicesOptions>().prune_after,
                        std::chrono::seconds(10), std::chrono::days(365))}})}};
  }

  std::unique_ptr<Part> MakePart(NodeHost& host) const override {
    return std::make_unique<CallsPart>(host);
  }

  std::vector<Command> Commands() const override {
    return {{.name = "data",
             .summary = "List the keys of replicated data, or print one.",
             .examples = {"--json", "presence --consistency majority"},
             .uses = Command::kNode | Command::kTable,
             .options = {{"KEY", "The key to print"},
                         {.name = "--consistency",
                          .doc = "local, majority or all; local by default",
                          .value_name = "LEVEL"}},
             .run = RunData}};
  }
};

}  // namespace

std::unique_ptr<Feature> ReplicatedDataFeature() {
  return std::make_unique<ReplicatedData>();
}

}  // namespace troupe::node
