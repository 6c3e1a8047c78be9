#include "troupe/cluster/data_types.h"

#include <algorithm>
#include <iterator>
#include <stdexcept>

#include "cluster/src/data/counter.h"
#include "cluster/src/data/editor.h"
#include "cluster/src/data/layout.h"

namespace troupe {
namespace data {
namespace {

// The write that wins, or null.
const v1::DataCell* Latest(
    const std::vector<std::pair<Dot, v1::DataCell>>& writes) {
  const auto latest =
      std::ranges::max_element(writes, {}, [](const auto& write) {
        return std::pair(write.second.number(), write.first);
      });
  return latest != writes.end() ? &latest->second : nullptr;
}

void CheckAmount(int64_t amount) {
  if (amount < 0) throw std::invalid_argument("the amount is negative");
}

}  // namespace

Place Place::Child(std::string_view key) const {
  Place child = *this;
  child.path_ += SegmentOf(key);
  return child;
}

std::vector<std::string> Place::Keys(std::string_view prefix) const {
  std::vector<std::string> keys;
  const Store::Cells& cells = editor_->value().cells;
  const std::string start = path_ + SegmentPrefix(prefix);
  std::string_view last;
  for (auto cell = cells.lower_bound({start});
       cell != cells.end() && cell->first.path.starts_with(start); ++cell) {
    const std::string_view segment =
        FirstSegment(std::string_view(cell->first.path).substr(path_.size()));
    if (!segment.empty() && std::exchange(last, segment) != segment) {
      keys.push_back(TextOf(segment));
    }
  }
  return keys;
}

size_t Place::size() const {
  return path_.empty() ? editor_->value().members : Keys().size();
}

bool Place::Exists() const {
  const Store::Cells& cells = editor_->value().cells;
  const auto cell = cells.lower_bound({path_});
  return cell != cells.end() && cell->first.path.starts_with(path_);
}

void Place::Mark() const {
  std::string path = std::string(path_).append(kMarkTag);
  editor_->EraseUnder(path);
  editor_->Put(std::move(path), "");
}

void Place::Clear() const { editor_->EraseUnder(path_); }

int64_t Place::Count() const { return CountAt(*editor_, path_); }

void Place::Add(int64_t amount) const { AddAt(*editor_, path_, amount); }

std::optional<std::string> Place::Get() const {
  const auto writes = editor_->Read(std::string(path_).append(kRegisterTag));
  const v1::DataCell* latest = Latest(writes);
  return latest != nullptr ? std::optional(latest->text()) : std::nullopt;
}

void Place::Set(std::string_view value) const {
  std::string path = std::string(path_).append(kRegisterTag);
  const auto writes = editor_->Read(path);
  v1::DataCell write;
  write.set_number(editor_->author().wall_us);
  if (const v1::DataCell* latest = Latest(writes)) {
    write.set_number(std::max(write.number(), latest->number() + 1));
  }
  write.set_text(value.data(), value.size());
  editor_->EraseUnder(path);
  editor_->Put(std::move(path), write.SerializeAsString());
}

}  // namespace data

void GCounter::Increment(int64_t amount) {
  data::CheckAmount(amount);
  place_.Add(amount);
}

void PNCounter::Decrement(int64_t amount) {
  if (amount == INT64_MIN) {
    throw std::overflow_error("the amount has no negative in 64 bits");
  }
  place_.Add(-amount);
}

GSet::Value GSet::value() const {
  std::vector<std::string> elements = Keys();
  return {std::move_iterator(elements.begin()),
          std::move_iterator(elements.end())};
}

LWWMap::Value LWWMap::value() const {
  Value map;
  for (const std::string& key : Keys()) {
    map.emplace_hint(map.end(), key, Get(key).value_or(""));
  }
  return map;
}

}  // namespace troupe
