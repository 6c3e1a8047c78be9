#include "core/src/memory_budget.h"

#include <algorithm>

#include "core/src/machine.h"
#include "troupe/core/internal/resident_memory.h"

namespace troupe::internal {
namespace {

constexpr std::chrono::milliseconds kSampleInterval(20);
constexpr size_t kSmallestAllowance = 16 << 20;

}  // namespace

MemoryBudget::MemoryBudget(size_t bytes)
    : budget_(bytes > 0 ? bytes : UsableMemory() / 2) {}

void MemoryBudget::Sample(Instant now) {
  if (now < next_sample_) return;
  next_sample_ = now + kSampleInterval;
  const size_t resident = ResidentMemory();
  if (resident <= budget_) return SetAllowance(kUnlimited);
  const size_t cut = std::min((resident - budget_) / 2, budget_ / 8);
  SetAllowance(std::max(budget_ / 8 - cut, kSmallestAllowance));
}

void MemoryBudget::SetAllowance(size_t bytes) {
  const bool was_limited = allowance_.exchange(bytes) != kUnlimited;
  if (was_limited != (bytes != kUnlimited)) exceeded_ += was_limited ? -1 : 1;
}

}  // namespace troupe::internal
