#include "troupe/sharding/options.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "sharding/src/singleton.h"
#include "troupe/core/internal/utf8.h"

namespace troupe {
namespace {

constexpr size_t kMaxTypeNameBytes = 128;

bool IsTypeName(std::string_view name) {
  return !name.empty() && name.size() <= kMaxTypeNameBytes && name[0] != '.' &&
         std::ranges::all_of(name, [](char c) {
           return absl::ascii_isalnum(c) || c == '-' || c == '_' || c == '.';
         });
}

std::string NameRule(std::string_view name) {
  return absl::StrCat(
      "\"",
      absl::Utf8SafeCEscape(std::string(name.substr(0, kMaxTypeNameBytes))),
      "\" must be 1 to ", kMaxTypeNameBytes,
      " letters, digits, '-', '_' or '.', and not start with '.'");
}

std::string FindFault(const EntityOptions& options) {
  if (options.shards < 1 || options.shards > kMaxShards) {
    return absl::StrCat("shards: must be from 1 to ", kMaxShards, ", not ",
                        options.shards);
  }
  const std::optional<Duration> idle = options.passivate_after;
  if (idle && *idle <= Duration::zero()) {
    return "passivate_after: must be positive";
  }
  if (options.remember_entities &&
      (idle.value_or(kForever) != kForever || options.max_entities != 0)) {
    return "remember_entities: keeps entities running, so it cannot go with "
           "passivate_after or max_entities";
  }
  if (!options.stored_as.empty() && !IsTypeName(options.stored_as)) {
    return "stored_as: " + NameRule(options.stored_as);
  }
  if (options.buffer_limit < 1) return "buffer_limit: must be at least 1";
  if (options.rebalance_threshold < 1) {
    return "rebalance_threshold: must be at least 1";
  }
  if (options.max_moves.value_or(1) < 1) return "max_moves: must be at least 1";
  return "";
}

absl::Status Check(const char* kind, std::string_view name,
                   const EntityOptions& options) {
  if (!IsTypeName(name)) {
    return absl::InvalidArgumentError(
        absl::StrCat(kind, " name ", NameRule(name)));
  }
  const std::string fault = FindFault(options);
  if (fault.empty()) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat(kind, " ", std::string(name), ": ", fault));
}

}  // namespace

absl::Status CheckEntityType(std::string_view name,
                             const EntityOptions& options) {
  return Check("entity type", name, options);
}

absl::Status CheckSingleton(std::string_view name,
                            const SingletonOptions& options) {
  return Check("singleton", name, sharding::ToEntityOptions(options));
}

absl::Status CheckEntityId(std::string_view id) {
  if (id.empty()) return absl::InvalidArgumentError("the entity id is empty");
  if (id.size() > kMaxEntityIdBytes) {
    return absl::InvalidArgumentError(
        absl::StrCat("the entity id has ", id.size(),
                     " bytes, and the limit is ", kMaxEntityIdBytes));
  }
  if (!internal::IsUtf8(id)) {
    return absl::InvalidArgumentError("the entity id is not valid UTF-8");
  }
  return absl::OkStatus();
}

}  // namespace troupe
