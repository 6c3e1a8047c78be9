// How keys and the values nested in them become the flat names of entries.
//
// A slot is a key, a NUL and a type. A path is a segment for each level of
// nesting and then a tag. Both sort as the text that they stand for.
#ifndef TROUPE_CLUSTER_SRC_DATA_LAYOUT_H_
#define TROUPE_CLUSTER_SRC_DATA_LAYOUT_H_

#include <string>
#include <string_view>

#include "absl/status/status.h"

namespace troupe::data {

inline constexpr std::string_view kMarkTag("\0\2", 2);
inline constexpr std::string_view kRegisterTag("\0\3", 2);
inline constexpr std::string_view kShareTag("\0\4", 2);
inline constexpr std::string_view kFoldTag("\0\5", 2);

// Lists the replicas whose shares no longer count. No key can name it.
inline constexpr std::string_view kRetiredSlot("\0retired", 8);

// Checks the name of a key, a topic or a group. `what` is for the error.
absl::Status CheckName(std::string_view what, std::string_view name);

// With no type it marks the key as deleted, and sorts before its other slots.
std::string SlotOf(std::string_view key, std::string_view type);
std::string_view KeyOf(std::string_view slot);
std::string_view TypeOf(std::string_view slot);

// What the segment of every text that starts with `text` starts with.
std::string SegmentPrefix(std::string_view text);
std::string SegmentOf(std::string_view text);
std::string TextOf(std::string_view segment);
// Empty if `path` starts with a tag.
std::string_view FirstSegment(std::string_view path);

}  // namespace troupe::data

#endif  // TROUPE_CLUSTER_SRC_DATA_LAYOUT_H_
