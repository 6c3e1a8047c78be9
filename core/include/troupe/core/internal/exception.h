#ifndef TROUPE_CORE_INTERNAL_EXCEPTION_H_
#define TROUPE_CORE_INTERNAL_EXCEPTION_H_

#include <exception>
#include <stdexcept>
#include <string>

namespace troupe::internal {

// Calls `use` with the exception, whatever was thrown.
template <class Use>
auto WithException(const std::exception_ptr& cause, Use use) {
  try {
    std::rethrow_exception(cause);
  } catch (const std::exception& exception) {
    return use(exception);
  } catch (...) {
    return use(std::runtime_error("an exception that is not a std::exception"));
  }
}

// The text of any exception.
inline std::string Describe(const std::exception_ptr& cause) {
  return WithException(cause, [](const std::exception& exception) {
    return std::string(exception.what());
  });
}

}  // namespace troupe::internal

#endif  // TROUPE_CORE_INTERNAL_EXCEPTION_H_
