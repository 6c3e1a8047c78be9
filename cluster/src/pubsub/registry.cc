#include "cluster/src/pubsub/registry.h"

#include <optional>
#include <set>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace troupe::pubsub {
namespace {

// No name holds a control character.
constexpr char kSeparator[] = "\t";

std::string FieldOf(const Registration& entry) {
  return absl::StrCat(entry.subject, kSeparator, entry.group, kSeparator,
                      entry.member.node, kSeparator, entry.member.incarnation,
                      kSeparator, entry.since);
}

std::optional<Registration> Parse(const LWWMap& map, const std::string& field) {
  const std::vector<std::string> parts = absl::StrSplit(field, kSeparator);
  Registration entry;
  if (parts.size() != 5 || !absl::SimpleAtoi(parts[2], &entry.member.node) ||
      !absl::SimpleAtoi(parts[3], &entry.member.incarnation) ||
      !absl::SimpleAtoi(parts[4], &entry.since) ||
      !absl::SimpleAtoi(map.Get(field).value_or(""), &entry.count) ||
      entry.count == 0) {
    return std::nullopt;
  }
  entry.subject = parts[0];
  entry.group = parts[1];
  return entry;
}

std::vector<Registration> List(data::Replica& replica,
                               std::string_view prefix) {
  std::vector<Registration> found;
  const auto list = [&](const std::string&, const data::Place& place) {
    const LWWMap map(place);
    for (const std::string& field : map.Keys(prefix)) {
      if (auto entry = Parse(map, field)) found.push_back(*std::move(entry));
    }
  };
  // Until somebody subscribes there is no such key.
  replica
      .Read([&](data::Database& database) {
        return database.Read(kRegistryKey, LWWMap::TypeName(), list);
      })
      .IgnoreError();
  return found;
}

}  // namespace

void Register(data::Replica& replica,
              const std::vector<Registration>& registrations) {
  if (registrations.empty()) return;
  const auto change = [&](const data::Place& place) {
    LWWMap map(place);
    for (const Registration& entry : registrations) {
      const std::string field = FieldOf(entry);
      const std::string count = absl::StrCat(entry.count);
      if (entry.count == 0) {
        map.Remove(field);
      } else if (map.Get(field) != count) {
        map.Set(field, count);
      }
    }
  };
  // It fails only once the node has stopped.
  replica
      .Write([&](data::Database& database) {
        return database.Update(kRegistryKey, LWWMap::TypeName(), change);
      })
      .IgnoreError();
}

std::vector<Registration> LookUp(data::Replica& replica,
                                 std::string_view subject) {
  return List(replica, std::string(subject) + kSeparator);
}

void RemoveDeparted(data::Replica& replica, const View& view) {
  std::set<MemberId> members;
  for (const Member& member : view.members) members.insert(member.id);
  std::vector<Registration> departed = List(replica, "");
  std::erase_if(departed, [&](const Registration& entry) {
    return entry.since > view.number || members.contains(entry.member);
  });
  for (Registration& entry : departed) entry.count = 0;
  Register(replica, departed);
}

std::string_view SubjectOf(std::string_view field) {
  return field.substr(0, field.find(kSeparator));
}

}  // namespace troupe::pubsub
