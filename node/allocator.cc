// Tunes mimalloc for every program that links troupe::allocator.
#include <mimalloc.h>

// The linker is told to keep this name.
extern "C" [[gnu::constructor]] void troupe_tune_allocator() {
  // A large message takes longer than the default of some milliseconds, so each
  // would fault all its pages in anew. MIMALLOC_ variables still override this.
  constexpr int kKeepFreedPagesMs = 250;
#if MI_MALLOC_VERSION < 210
  mi_option_set_default(mi_option_decommit_delay, kKeepFreedPagesMs);
#else
  mi_option_set_default(mi_option_purge_delay, kKeepFreedPagesMs);
#endif
}
