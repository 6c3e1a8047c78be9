#ifndef TROUPE_CORE_TASK_H_
#define TROUPE_CORE_TASK_H_

#include <coroutine>
#include <exception>
#include <optional>
#include <utility>

#include "troupe/core/internal/pool.h"

#if defined(__GNUC__) && !defined(__clang__) && __GNUC__ < 13
#error \
    "g++ 12 and older free the temporaries of a co_await expression twice. Use clang 19 or newer."
#endif

#if __has_cpp_attribute(clang::coro_lifetimebound)
#define TROUPE_COROUTINE_TYPE \
  [[clang::coro_return_type, clang::coro_lifetimebound]]
#else
#define TROUPE_COROUTINE_TYPE
#endif

namespace troupe {
namespace internal {

struct TaskPromiseBase : Pooled {
  struct ResumeCaller {
    bool await_ready() noexcept { return false; }
    template <class TaskPromise>
    std::coroutine_handle<> await_suspend(
        std::coroutine_handle<TaskPromise> finished) noexcept {
      return finished.promise().caller;
    }
    void await_resume() noexcept {}
  };

  std::suspend_always initial_suspend() noexcept { return {}; }
  ResumeCaller final_suspend() noexcept { return {}; }
  void unhandled_exception() { exception = std::current_exception(); }
  void Rethrow() {
    if (exception) std::rethrow_exception(exception);
  }

  std::coroutine_handle<> caller = std::noop_coroutine();
  std::exception_ptr exception;
};

template <class T>
struct TaskResult : TaskPromiseBase {
  template <class U = T>
  void return_value(U&& result) {
    value.emplace(std::forward<U>(result));
  }
  T Take() {
    Rethrow();
    return *std::move(value);
  }

  std::optional<T> value;
};

template <>
struct TaskResult<void> : TaskPromiseBase {
  void return_void() {}
  void Take() { Rethrow(); }
};

}  // namespace internal

// The return type of a handler that uses co_await, and of the coroutines that
// it calls. A task starts when it is awaited, and always runs in its actor. If
// the actor stops or restarts first, the task is destroyed where it is
// suspended.
template <class T = void>
class [[nodiscard]] TROUPE_COROUTINE_TYPE Task {
 public:
  struct promise_type;  // NOLINT(readability-identifier-naming)
  using Handle = std::coroutine_handle<promise_type>;

  // NOLINTNEXTLINE(readability-identifier-naming)
  struct promise_type : internal::TaskResult<T> {
    Task get_return_object() { return Task(Handle::from_promise(*this)); }
  };

  Task(Task&& other) noexcept : handle_(other.Release()) {}
  Task& operator=(Task&&) = delete;
  ~Task() {
    if (handle_) handle_.destroy();
  }

  bool await_ready() const { return false; }
  Handle await_suspend(std::coroutine_handle<> caller) {
    handle_.promise().caller = caller;
    return handle_;
  }
  T await_resume() { return handle_.promise().Take(); }

  // For the runtime, which then owns the frame.
  Handle Release() { return std::exchange(handle_, nullptr); }

 private:
  explicit Task(Handle handle) : handle_(handle) {}

  Handle handle_;
};

}  // namespace troupe

#endif  // TROUPE_CORE_TASK_H_
