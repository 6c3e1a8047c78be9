#ifndef TROUPE_REMOTE_CLIENT_SRC_BATCH_SPACE_H_
#define TROUPE_REMOTE_CLIENT_SRC_BATCH_SPACE_H_

#include <cstddef>
#include <memory>

#include "google/protobuf/arena.h"

namespace troupe::client_internal {

// Holds one protobuf message at a time, mostly with no allocation.
template <class Batch>
class BatchSpace {
 public:
  // Destroys the last one.
  Batch& Next() {
    arena_.Reset();
    return *static_cast<Batch*>(Batch::default_instance().New(&arena_));
  }

 private:
  static constexpr size_t kBytes = 256 << 10;

  std::unique_ptr<char[]> block_ =
      std::make_unique_for_overwrite<char[]>(kBytes);
  google::protobuf::Arena arena_{block_.get(), kBytes};
};

}  // namespace troupe::client_internal

#endif  // TROUPE_REMOTE_CLIENT_SRC_BATCH_SPACE_H_
