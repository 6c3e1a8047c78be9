// Tunes mimalloc for every program that links troupe::allocator.
#include <mimalloc.h>

// The linker is told to keep this name.
extern "C" [[gnu::constructor]] void troupe_tune_allocator() {
  // Other releases name and apply the delay differently, and keep their own.
#if MI_MALLOC_VERSION >= 206 && MI_MALLOC_VERSION < 210
  // A large message takes longer than the default of 25 ms, so each would fault
  // all its pages in anew. MIMALLOC_DECOMMIT_DELAY still overrides this.
  constexpr int kKeepFreedPagesMs = 250;
  mi_option_set_default(mi_option_decommit_delay, kKeepFreedPagesMs);
#endif
}
