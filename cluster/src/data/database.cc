#include "cluster/src/data/database.h"

#include <exception>

#include "absl/strings/str_cat.h"
#include "cluster/src/data/layout.h"
#include "troupe/core/internal/exception.h"

namespace troupe::data {
namespace {

constexpr size_t kMaxChangeBytes = 64 << 10;

std::string Named(std::string_view key) {
  return absl::StrCat("the key '", std::string(key), "'");
}

absl::Status Catching(std::string_view what, std::string_view key,
                      absl::FunctionRef<void()> call) {
  try {
    call();
    return absl::OkStatus();
  } catch (...) {
    return absl::AbortedError(absl::StrCat(
        std::string(what), " ", Named(key), " failed, and changed nothing: ",
        internal::Describe(std::current_exception())));
  }
}

}  // namespace

void Change::Add(std::string member) {
  if (whole) return;
  const size_t weight = sizeof member + member.size();
  if (members.insert(std::move(member)).second) bytes += weight;
  whole = bytes > kMaxChangeBytes;
  if (whole) members.clear();
}

absl::Status Database::Check(std::string_view key,
                             std::string_view type) const {
  if (absl::Status valid = CheckName("key", key); !valid.ok()) return valid;
  const auto* value = store_.Resolve(key);
  if (value == nullptr) return absl::OkStatus();
  const std::string_view actual = TypeOf(value->first);
  if (actual.empty()) {
    return absl::FailedPreconditionError(Named(key) + " has been deleted");
  }
  if (type.empty() || type == actual) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat(Named(key), " has the type ",
                                                 std::string(actual), ", not ",
                                                 std::string(type)));
}

absl::Status Database::Read(std::string_view key, std::string_view type,
                            Reader reader) {
  if (absl::Status usable = Check(key, type); !usable.ok()) return usable;
  const auto* value = store_.Resolve(key);
  if (value == nullptr)
    return absl::NotFoundError(Named(key) + " does not exist");
  Editor editor(store_, value->first, nullptr);
  return Catching("the read of", key, [&] {
    reader(std::string(TypeOf(value->first)), Place(editor));
  });
}

absl::Status Database::Update(std::string_view key, std::string_view type,
                              absl::FunctionRef<void(Place)> change) {
  if (absl::Status usable = Check(key, type); !usable.ok()) return usable;
  return Catching("the update of", key, [&] {
    Edit(SlotOf(key, type), [&](Editor& editor) {
      const Place root(editor);
      if (!root.Exists()) root.Mark();
      change(root);
    });
  });
}

absl::Status Database::Delete(std::string_view key) {
  if (absl::Status usable = Check(key, ""); !usable.ok()) return usable;
  Edit(SlotOf(key, ""), [](Editor& editor) { Place(editor).Mark(); });
  EraseIfDeleted(key);
  return absl::OkStatus();
}

void Database::Edit(std::string slot, absl::FunctionRef<void(Editor&)> change) {
  Editor editor(store_, std::move(slot), &author_);
  change(editor);
  editor.Commit(unsent_, std::bind_front(&Database::Note, this));
}

void Database::Merge(const v1::DataDelta& delta) {
  store_.Merge(delta, std::bind_front(&Database::Note, this));
  for (const v1::DataDelta::Entry& entry : delta.entries()) {
    if (!entry.slot().empty()) EraseIfDeleted(KeyOf(entry.slot()));
  }
}

// Also takes out what was written at the same time as the deletion.
void Database::EraseIfDeleted(std::string_view key) {
  const std::string marker = SlotOf(key, "");
  const Store::Values& values = store_.values();
  while (values.contains(marker)) {
    const auto next = values.upper_bound(marker);
    if (next == values.end() || KeyOf(next->first) != key) return;
    Edit(next->first, [](Editor& editor) { editor.EraseUnder(""); });
  }
}

void Database::Note(std::string_view slot, std::string_view path) {
  const auto key = watched_.find(KeyOf(slot));
  if (key == watched_.end()) return;
  Change& change = changes_[*key];
  const std::string_view member = FirstSegment(path);
  if (!member.empty() && TypeOf(slot) != Flag::TypeName()) {
    change.Add(TextOf(member));
  }
}

Changes Database::TakeChanges() {
  for (auto& [key, change] : changes_) {
    change.deleted = store_.values().contains(SlotOf(key, ""));
  }
  return std::exchange(changes_, {});
}

}  // namespace troupe::data
