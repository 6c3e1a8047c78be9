#ifndef TROUPE_NODE_SRC_RELOADER_H_
#define TROUPE_NODE_SRC_RELOADER_H_

#include "node/src/part.h"
#include "troupe/core/mutex.h"

namespace troupe::node {

// Takes a running node from one configuration to the next. Thread-safe.
class Reloader {
 public:
  // Both must outlive it.
  Reloader(NodeHost& host, const Parts& parts)
      : host_(host), parts_(parts), running_(host.config()) {}

  // As Node::Reload.
  absl::StatusOr<Changes> Reload(Config next);

  // Waits for a reload that has begun, and refuses later ones.
  void Close();

 private:
  absl::Status CheckNamesAreFree(const Config& next)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status AddSharded(const Config& next)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status Apply(Config next) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  NodeHost& host_;
  const Parts& parts_;
  Mutex mutex_;
  Config running_ ABSL_GUARDED_BY(mutex_);
  bool closed_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace troupe::node

#endif  // TROUPE_NODE_SRC_RELOADER_H_
