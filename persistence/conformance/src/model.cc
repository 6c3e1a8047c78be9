#include "persistence/conformance/src/model.h"

#include <algorithm>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"

namespace troupe::conformance {
namespace {

std::string Show(const StoreRecord& record) {
  return absl::StrCat(record.sequence, "=", absl::CEscape(record.bytes));
}

}  // namespace

WriteVerdict Model::Apply(const StoreWrite& write) {
  const Fence& fence = write.fence;
  if (!fence.name.empty() && fence.epoch != Epoch(fence.name)) {
    return WriteVerdict::kFenced;
  }
  Stream& stream = Of(write.stream);
  if (write.expected.value_or(stream.highest) != stream.highest) {
    return WriteVerdict::kConflict;
  }
  for (const auto& event : write.events) {
    stream.events[++stream.highest] = event;
  }
  if (write.snapshot) {
    stream.snapshots[write.snapshot->sequence] = write.snapshot->bytes;
  }
  stream.events.erase(stream.events.begin(),
                      stream.events.upper_bound(write.delete_events_through));
  stream.snapshots.erase(
      stream.snapshots.begin(),
      stream.snapshots.upper_bound(write.delete_snapshots_through));
  for (const auto& [key, bytes] : write.put_entries) {
    stream.entries[key] = bytes;
  }
  for (const std::string& key : write.delete_entries) stream.entries.erase(key);
  return WriteVerdict::kApplied;
}

StoreContent Model::Read(const StoreRead& read) {
  const Stream& stream = Of(read.stream);
  StoreContent content = {.highest = stream.highest};
  uint64_t after = read.after;
  for (const auto& [sequence, bytes] : stream.snapshots) {
    if (sequence > read.snapshot_through) break;
    content.snapshot = {sequence, bytes};
    after = std::max(after, sequence);
  }
  for (const auto& [sequence, event] : stream.events) {
    if (sequence > after && content.events.size() < read.max_events) {
      content.events.push_back({sequence, event.bytes});
    }
  }
  for (const auto& [key, bytes] : stream.entries) {
    if (key >= read.first_key && content.entries.size() < read.max_entries) {
      content.entries.push_back({key, bytes});
    }
  }
  return content;
}

std::vector<TaggedRecord> Model::Tagged(const std::string& tag) const {
  std::vector<TaggedRecord> records;
  for (const auto& [name, stream] : streams_) {
    for (const auto& [sequence, event] : stream.events) {
      if (std::ranges::count(event.tags, tag) == 0) continue;
      records.push_back(
          {0, {name.first, name.second}, {sequence, event.bytes}});
    }
  }
  return records;
}

std::vector<StreamId> Model::Streams() const {
  std::vector<StreamId> ids;
  for (const auto& [name, stream] : streams_) {
    if (stream.highest > 0) ids.push_back({name.first, name.second});
  }
  return ids;
}

std::string Show(const StreamId& stream) {
  return absl::StrCat("'", absl::CEscape(stream.type), "'/'",
                      absl::CEscape(stream.id), "'");
}

std::string Show(const StoreContent& content) {
  std::string text = absl::StrCat("highest ", content.highest);
  if (content.snapshot) {
    absl::StrAppend(&text, ", snapshot ", Show(*content.snapshot));
  }
  for (const StoreRecord& event : content.events) {
    absl::StrAppend(&text, ", ", Show(event));
  }
  for (const auto& [key, bytes] : content.entries) {
    absl::StrAppend(&text, ", ", absl::CEscape(key), ":", absl::CEscape(bytes));
  }
  return text;
}

std::string Show(const TaggedRecord& record) {
  return absl::StrCat(Show(record.stream), " ", Show(record.event));
}

}  // namespace troupe::conformance
