// A counter is a share for each replica that has changed it, and a fold that
// stands for those of departed replicas.
//
// Pruning takes two steps, so that it counts nothing twice and loses nothing
// even if a node that began it is cut off and another repeats it. Fold() leaves
// the shares in place, and of two concurrent folds one wins whole. Only once
// every member has the fold are the replicas retired and their shares erased.
#ifndef TROUPE_CLUSTER_SRC_DATA_COUNTER_H_
#define TROUPE_CLUSTER_SRC_DATA_COUNTER_H_

#include <cstdint>
#include <set>
#include <string>

#include "cluster/src/data/editor.h"

namespace troupe::data {

// `path` is the counter's, without a tag.
int64_t CountAt(const Editor& editor, const std::string& path);
void AddAt(Editor& editor, const std::string& path, int64_t amount);

// `view` is the number of the folder's view.
void Fold(Editor& editor, const std::string& path,
          const std::set<ReplicaId>& departed, uint64_t view);
// `editor` is for kRetiredSlot.
void Retire(Editor& editor, ReplicaId replica);
// Erases the shares of retired replicas, and the folds that have lost.
void Sweep(Editor& editor, const std::string& path);

}  // namespace troupe::data

#endif  // TROUPE_CLUSTER_SRC_DATA_COUNTER_H_
