// References that a turn releases at its end. Those to one actor then go
// together, which saves an atomic operation for most messages.
#ifndef TROUPE_CORE_SRC_OWED_H_
#define TROUPE_CORE_SRC_OWED_H_

#include <cstdint>
#include <utility>

#include "core/src/thread_state.h"
#include "troupe/core/ref.h"

namespace troupe::internal {

inline constinit thread_local Recipient* owed_to = nullptr;
inline constinit thread_local uint32_t owed = 0;

inline void PayOwed() {
  while (Recipient* creditor = std::exchange(owed_to, nullptr))
    creditor->Release(owed);
}

inline void ReleaseLater(Recipient* recipient) {
  if (recipient == owed_to) {
    ++owed;
  } else if (this_thread.running() == nullptr ||
             recipient->kind() != Recipient::Kind::kActor) {
    recipient->Release();
  } else {
    PayOwed();
    owed_to = recipient;
    owed = 1;
  }
}

// A new reference, which is one that was about to be released if it can be.
inline AnyRef RetainCheaply(Recipient* recipient) {
  if (recipient != owed_to || recipient == nullptr)
    return AnyRef(RefPtr(recipient));
  if (--owed == 0) owed_to = nullptr;
  return AnyRef(RefPtr<Recipient>::Adopt(recipient));
}

}  // namespace troupe::internal

#endif  // TROUPE_CORE_SRC_OWED_H_
