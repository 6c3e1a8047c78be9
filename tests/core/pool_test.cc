#include "troupe/core/internal/pool.h"

#include <memory>
#include <thread>
#include <vector>

#include "gtest/gtest.h"

namespace troupe::internal {
namespace {

struct Block : Pooled {
  char bytes[kPoolStep];
};

int Cached() {
  int blocks = 0;
  for (void* next = free_lists[0].first; next != nullptr; ++blocks)
    next = *static_cast<void**>(next);
  return blocks;
}

TEST(PoolTest, AThreadThatOnlyFreesKeepsFewBlocks) {
  std::vector<std::unique_ptr<Block>> blocks(5000);
  for (auto& block : blocks) block = std::make_unique<Block>();
  std::thread([&] {
    blocks.clear();
    EXPECT_LE(Cached(), 32);
  }).join();
}

}  // namespace
}  // namespace troupe::internal
