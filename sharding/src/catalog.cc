#include "sharding/src/catalog.h"

#include <utility>

#include "absl/strings/str_cat.h"

namespace troupe::sharding {

void Catalog::Add(Entry directory) {
  const std::string& type = directory->context().type.name;
  const Lock lock(mutex_);
  entries_.emplace(type, std::move(directory));
}

Catalog::Entries Catalog::All() const {
  const Lock lock(mutex_);
  return entries_;
}

Catalog::Entry Catalog::Find(std::string_view type) const {
  const Lock lock(mutex_);
  const auto found = entries_.find(type);
  return found == entries_.end() ? nullptr : found->second;
}

absl::StatusOr<Catalog::Entry> Catalog::EntityType(
    std::string_view name) const {
  if (Entry found = Find(name); found && !IsSingleton(name)) return found;
  return Unknown(name, /*singleton=*/false);
}

absl::StatusOr<AnyRef> Catalog::Singleton(std::string_view name) const {
  if (Entry found = Find(SingletonTypeName(name))) return found->Get(name);
  return Unknown(name, /*singleton=*/true);
}

absl::StatusOr<AnyRef> Catalog::ResolveEntity(std::string_view path) const {
  path.remove_prefix(kEntityPathPrefix.size());
  const size_t slash = path.find('/');
  if (slash == path.npos || slash != path.rfind('/')) {
    return absl::InvalidArgumentError(
        "an entity's path is /entity/TYPE/ID, with any '/' in the id as %2F");
  }
  const absl::StatusOr<Entry> directory = EntityType(path.substr(0, slash));
  if (!directory.ok()) return directory.status();
  const absl::StatusOr<std::string> id = PercentDecode(path.substr(slash + 1));
  if (!id.ok()) return id.status();
  if (absl::Status valid = CheckEntityId(*id); !valid.ok()) return valid;
  return (*directory)->Get(*id);
}

absl::Status Catalog::Unknown(std::string_view name, bool singleton) const {
  constexpr size_t kShownBytes = 128;
  std::string known;
  for (const auto& [type, directory] : All()) {
    if (IsSingleton(type) != singleton) continue;
    if (!known.empty()) known += ", ";
    known += singleton ? SingletonName(type) : type;
  }
  return absl::NotFoundError(
      absl::StrCat("unknown ", singleton ? "singleton" : "entity type", " \"",
                   PercentEncode(name.substr(0, kShownBytes)),
                   "\": this node has ", known.empty() ? "none" : known));
}

}  // namespace troupe::sharding
