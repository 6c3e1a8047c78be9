#ifndef TROUPE_TESTS_STREAMS_SUPPORT_H_
#define TROUPE_TESTS_STREAMS_SUPPORT_H_

#include <gmock/gmock.h>

#include <atomic>
#include <cstddef>
#include <memory>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "troupe/streams/streams.h"
#include "troupe/testkit/testkit.h"

namespace troupe::streams::test {

using namespace std::chrono_literals;  // NOLINT(google-build-using-namespace)
using absl::StatusCode;
using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::UnorderedElementsAre;
using testkit::Await;
using testkit::AwaitError;
using Ints = std::vector<int>;

MATCHER_P2(IsError, code, text, "") {
  return arg.code() == code &&
         std::string(arg.message()).find(text) != std::string::npos;
}

inline absl::Status Boom() { return absl::DataLossError("boom"); }

// The numbers from 0, which it counts in `*made`.
inline Source<int> Counted(std::atomic<int>* made) {
  return Generate([made] { return std::optional<int>((*made)++); });
}

inline Flow<int> ThrowAt(int bad) {
  return Flow<int>().Map([bad](int n) {
    if (n == bad) throw StreamError(Boom());
    return n;
  });
}

// A sink that takes only as many as the test allows. Thread-safe.
template <class T>
class Tap {
 public:
  Sink<T> sink() const {
    return Sink<T>(Flow<T>().template Add<TapStage>(state_));
  }

  void Allow(size_t more) const {
    Lock lock(state_->mutex);
    state_->allowed += more;
    state_->waker.Wake();
  }

  std::vector<T> taken() const {
    Lock lock(state_->mutex);
    return state_->taken;
  }

 private:
  struct State {
    Mutex mutex;
    size_t allowed ABSL_GUARDED_BY(mutex) = 0;
    std::vector<T> taken ABSL_GUARDED_BY(mutex);
    Waker waker ABSL_GUARDED_BY(mutex);
  };

  class TapStage : public Stage<Done> {
   public:
    TapStage(const Context& context, const Source<T>& source,
             std::shared_ptr<State> state)
        : state_(std::move(state)), in_(context, source) {
      Lock lock(state_->mutex);
      state_->waker = context.waker();
    }

    void Pull(Outlet<Done>& out) override {
      Lock lock(state_->mutex);
      in_.Request(state_->allowed - state_->taken.size());
      while (state_->taken.size() < state_->allowed && !in_.empty())
        state_->taken.push_back(in_.Pop());
      if (in_.finished() && in_.ending().status.ok()) out.Push(Done{});
      in_.PassEnding(out);
    }

   private:
    const std::shared_ptr<State> state_;
    Inlet<T> in_;
  };

  std::shared_ptr<State> state_ = std::make_shared<State>();
};

// On virtual time.
class StreamTest : public ::testing::Test {
 protected:
  template <class T>
  std::vector<T> All(const Source<T>& source,
                     testkit::Where where = testkit::Where::current()) {
    return Await(source.Run(system, Collect()).Result(), where);
  }

  template <class T>
  absl::Status ErrorOf(const Source<T>& source,
                       testkit::Where where = testkit::Where::current()) {
    return AwaitError(source.Run(system, Ignore()).Result(), where);
  }

  // Runs `source` into `tap`, which takes nothing yet.
  Running<Done> Stall(const Source<int>& source) {
    Running<Done> run = source.Run(system, tap.sink());
    system.RunUntilIdle();
    return run;
  }

  // All that `tap` has taken, once it may take `more`.
  Ints Allow(size_t more) {
    tap.Allow(more);
    system.RunUntilIdle();
    return tap.taken();
  }

  Duration Elapsed() const { return system.Now() - start; }

  std::atomic<int> made = 0;
  Tap<int> tap;
  testkit::TestSystem system;
  const Instant start = system.Now();
};

}  // namespace troupe::streams::test

#endif  // TROUPE_TESTS_STREAMS_SUPPORT_H_
