#ifndef TROUPE_CORE_CHECK_H_
#define TROUPE_CORE_CHECK_H_

// Aborts, in every build, if an invariant is broken. Never for bad input.
#define TROUPE_CHECK(condition)                                          \
  (__builtin_expect(!(condition), 0)                                     \
       ? ::troupe::internal::CheckFailed(#condition, __FILE__, __LINE__) \
       : void())

namespace troupe::internal {

[[noreturn]] void CheckFailed(const char* condition, const char* file,
                              int line);

}  // namespace troupe::internal

#endif  // TROUPE_CORE_CHECK_H_
