#ifndef TROUPE_CORE_TASK_FUNCTION_H_
#define TROUPE_CORE_TASK_FUNCTION_H_

#include <functional>
#include <type_traits>
#include <utility>

#include "troupe/core/task.h"

namespace troupe {

// TaskFunction<int(Foo)> holds a coroutine that takes a Foo and returns
// Task<int>. std::function cannot, because the check for dangling arguments
// lets only coroutines return a Task. It must outlive the tasks that it starts.
template <class Signature>
class TaskFunction;

template <class T, class... Args>
class TaskFunction<T(Args...)> {
 public:
  template <class Coroutine>
    requires(!std::is_same_v<Coroutine, TaskFunction> &&
             std::is_invocable_v<Coroutine&, Args...>)
  TaskFunction(Coroutine coroutine)  // NOLINT(google-explicit-constructor)
      : start_([coroutine = std::move(coroutine)](Args&&... args) mutable {
          return Started{coroutine(std::forward<Args>(args)...)};
        }) {}

  Task<T> operator()(Args... args) const {
    Started started = start_(std::forward<Args>(args)...);
    co_return co_await started.task;
  }

 private:
  struct Started {
    Task<T> task;
  };

  std::function<Started(Args&&...)> start_;
};

}  // namespace troupe

#endif  // TROUPE_CORE_TASK_FUNCTION_H_
