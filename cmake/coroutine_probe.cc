// Exits 0 if the compiler destroys each temporary of a co_await expression
// once.
#include <coroutine>

namespace {

int alive = 0;

struct Counted {
  Counted() { ++alive; }
  Counted(const Counted&) { ++alive; }
  ~Counted() { --alive; }
};

struct Request {
  Counted text;
};

struct Answer {
  bool await_ready() { return true; }
  void await_suspend(std::coroutine_handle<>) {}
  Request await_resume() { return {}; }
};

struct Eager {
  struct promise_type {
    Eager get_return_object() { return {}; }
    std::suspend_never initial_suspend() { return {}; }
    std::suspend_never final_suspend() noexcept { return {}; }
    void return_void() {}
    void unhandled_exception() {}
  };
};

Answer Ask(Request) { return {}; }
bool Accept(const Request&) { return true; }

Eager Handler(bool* reached) {
  co_await Ask(Request{Counted()});
  if (Accept(co_await Ask(Request{Counted()}))) *reached = true;
}

}  // namespace

int main() {
  bool reached = false;
  Handler(&reached);
  return reached && alive == 0 ? 0 : 1;
}
