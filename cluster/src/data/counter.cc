#include "cluster/src/data/counter.h"

#include <algorithm>
#include <stdexcept>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "cluster/src/data/layout.h"

namespace troupe::data {
namespace {

// Wraps around, so that a sum is right whenever it fits, whatever its parts.
int64_t Sum(int64_t a, int64_t b) {
  return static_cast<int64_t>(static_cast<uint64_t>(a) + b);
}

std::string Tagged(std::string path, std::string_view tag) {
  return std::move(path.append(tag));
}

std::string RetiredPath(ReplicaId replica) {
  return Tagged(SegmentOf(absl::StrCat(absl::Hex(replica))), kMarkTag);
}

bool IsRetired(const Store& store, ReplicaId replica) {
  const Store::Cells& cells = store.At(kRetiredSlot).cells;
  if (cells.empty()) return false;
  const std::string path = RetiredPath(replica);
  const auto cell = cells.lower_bound({path});
  return cell != cells.end() && cell->first.path == path;
}

struct Counter {
  Counter(const Editor& editor, const std::string& path)
      : store(editor.store()),
        shares(editor.Read(Tagged(path, kShareTag))),
        folds(editor.Read(Tagged(path, kFoldTag))) {
    if (folds.empty()) return;
    std::ranges::sort(folds, {}, [](const auto& entry) {
      return std::tuple(entry.second.generation(), entry.second.view(),
                        entry.first);
    });
    fold = std::move(folds.back().second);
    folds.pop_back();
  }

  bool Counts(ReplicaId replica) const {
    return std::ranges::count(fold.covers(), replica) == 0 &&
           !IsRetired(store, replica);
  }

  int64_t Total() const {
    int64_t total = fold.number();
    for (const auto& [dot, share] : shares) {
      if (Counts(dot.replica)) total = Sum(total, share.number());
    }
    return total;
  }

  const Store& store;
  std::vector<std::pair<Dot, v1::DataCell>> shares;
  std::vector<std::pair<Dot, v1::DataCell>> folds;  // Those that lost.
  v1::DataCell fold;
};

}  // namespace

int64_t CountAt(const Editor& editor, const std::string& path) {
  return Counter(editor, path).Total();
}

void AddAt(Editor& editor, const std::string& path, int64_t amount) {
  const Counter counter(editor, path);
  if (int64_t total; __builtin_add_overflow(counter.Total(), amount, &total)) {
    throw std::overflow_error("the counter would pass 64 bits");
  }
  v1::DataCell own;
  own.set_number(amount);
  for (const auto& [dot, share] : counter.shares) {
    if (dot.replica != editor.author().last.replica) continue;
    own.set_number(Sum(own.number(), share.number()));
    editor.Erase(dot);
  }
  editor.Put(Tagged(path, kShareTag), own.SerializeAsString());
}

void Fold(Editor& editor, const std::string& path,
          const std::set<ReplicaId>& departed, uint64_t view) {
  const Counter counter(editor, path);
  v1::DataCell fold;
  fold.set_generation(counter.fold.generation() + 1);
  fold.set_view(view);
  fold.set_number(counter.fold.number());
  for (const auto& [dot, share] : counter.shares) {
    if (!departed.contains(dot.replica) || !counter.Counts(dot.replica))
      continue;
    fold.set_number(Sum(fold.number(), share.number()));
    fold.add_covers(dot.replica);
  }
  if (fold.covers().empty()) return;
  for (const ReplicaId replica : counter.fold.covers()) {
    if (!IsRetired(editor.store(), replica)) fold.add_covers(replica);
  }
  editor.EraseUnder(Tagged(path, kFoldTag));
  editor.Put(Tagged(path, kFoldTag), fold.SerializeAsString());
}

void Retire(Editor& editor, ReplicaId replica) {
  if (!IsRetired(editor.store(), replica)) editor.Put(RetiredPath(replica), "");
}

void Sweep(Editor& editor, const std::string& path) {
  const Counter counter(editor, path);
  for (const auto& [dot, share] : counter.shares) {
    if (IsRetired(editor.store(), dot.replica)) editor.Erase(dot);
  }
  for (const auto& [dot, fold] : counter.folds) editor.Erase(dot);
}

}  // namespace troupe::data
