// Stages whose work goes on elsewhere.
#ifndef TROUPE_STREAMS_INTERNAL_ASYNC_STAGES_H_
#define TROUPE_STREAMS_INTERNAL_ASYNC_STAGES_H_

#include <cstdint>
#include <exception>
#include <memory>
#include <optional>
#include <type_traits>
#include <utility>

#include "troupe/core/mutex.h"
#include "troupe/streams/internal/channel.h"
#include "troupe/streams/internal/element_stages.h"

namespace troupe::streams::internal {

// Runs its input in an actor of its own.
template <class T>
class BoundaryStage final : public ReadStage<T> {
 public:
  BoundaryStage(const Context& context, const Source<T>& source,
                const AsyncOptions& options)
      : ReadStage<T>(context, std::make_shared<Channel<T>>(
                                  Window::Of(options.buffer), Waker())) {
    const auto upstream =
        context.decider() ? source.Supervise(context.decider()) : source;
    context.runner().Fork(MakeSource<WriteStage<T>>(upstream, this->channel_),
                          options.dispatcher);
  }
};

// What a Future or a Task gives. Nothing else has a `type`.
template <class Result>
struct Awaited {};
template <class T>
struct Awaited<Future<T>> : std::type_identity<T> {};
template <class T>
struct Awaited<Task<T>> : troupe::internal::Replied<T> {};

template <class In, class F>
class MapAsyncStage final
    : public Stage<typename Awaited<std::invoke_result_t<F&, In>>::type> {
  using Started = std::invoke_result_t<F&, In>;
  using Out = typename Awaited<Started>::type;

 public:
  MapAsyncStage(const Context& context, const Source<In>& source,
                size_t parallelism, bool ordered, const F& start)
      : context_(context),
        parallelism_(parallelism),
        ordered_(ordered),
        shared_(std::make_shared<Shared>(context.waker())),
        start_(std::make_shared<F>(start)),
        in_(context, source) {
    Require(parallelism > 0, "the parallelism must be at least 1");
  }

  void Pull(Outlet<Out>& out) override {
    Gather();
    while (!slots_.empty() && slots_[0].settled() &&
           (out.demand() > 0 || slots_[0].error)) {
      Result result = slots_.Pop();
      ++first_;
      if (result.error) std::rethrow_exception(result.error);
      out.Push(*std::move(result.value));
    }
    in_.Request(parallelism_ - slots_.size());
    while (slots_.size() < parallelism_ && !in_.empty()) Start(in_.Pop());
    if (slots_.empty() || in_.aborted()) in_.PassEnding(out);
  }

  bool CanResume() const override { return true; }

 private:
  struct Result {
    bool settled() const { return value || error; }

    uint64_t number = 0;
    std::optional<Out> value;
    std::exception_ptr error;
  };

  struct Shared {
    explicit Shared(Waker waker) : waker(std::move(waker)) {}

    void Add(Result result) {
      {
        Lock lock(mutex);
        results.Push(std::move(result));
      }
      waker.Wake();
    }
    void Settle(uint64_t number, absl::StatusOr<Out> result) {
      if (result.ok()) return Add({number, *std::move(result)});
      Add({.number = number,
           .error = std::make_exception_ptr(StreamError(result.status()))});
    }

    const Waker waker;
    Mutex mutex;
    Fifo<Result> results ABSL_GUARDED_BY(mutex);
  };

  void Start(In element) {
    const uint64_t number = first_ + slots_.size();
    slots_.Push({});
    if constexpr (std::is_same_v<Started, Future<Out>>) {
      try {
        (*start_)(std::move(element))
            .Then([shared = shared_, number](absl::StatusOr<Out> result) {
              shared->Settle(number, std::move(result));
            });
      } catch (...) {
        shared_->Add({.number = number, .error = std::current_exception()});
      }
    } else {
      context_.runner().StartTask(
          Await(shared_, start_, number, std::move(element)));
    }
  }

  // It owns what it uses, because it may outlive the stage.
  static Task<> Await(std::shared_ptr<Shared> shared, std::shared_ptr<F> start,
                      uint64_t number, In element) {
    try {
      if constexpr (std::is_same_v<Started, Task<>>) {
        co_await (*start)(std::move(element));
        shared->Settle(number, Done{});
      } else if constexpr (std::is_same_v<Started, Task<absl::Status>>) {
        const absl::Status status = co_await (*start)(std::move(element));
        status.ok() ? shared->Settle(number, Done{})
                    : shared->Settle(number, status);
      } else {
        shared->Settle(number, co_await (*start)(std::move(element)));
      }
    } catch (...) {
      shared->Add({.number = number, .error = std::current_exception()});
    }
  }

  // Puts each result in its own slot, or else in the first that is free.
  void Gather() {
    {
      Lock lock(shared_->mutex);
      shared_->results.MoveTo(arrived_, kUnlimited);
    }
    arrived_.Consume(arrived_.size(), [this](Result&& result) {
      Result& slot = slots_[(ordered_ ? result.number : gathered_++) - first_];
      if (result.value) slot.value.emplace(*std::move(result.value));
      slot.error = std::move(result.error);
      return true;
    });
  }

  const Context context_;
  const size_t parallelism_;
  const bool ordered_;
  const std::shared_ptr<Shared> shared_;
  const std::shared_ptr<F> start_;
  Fifo<Result> arrived_;
  Fifo<Result> slots_;  // One for each element that is under way.
  uint64_t first_ = 0;  // The number of slots_[0].
  uint64_t gathered_ = 0;
  Inlet<In> in_;
};

}  // namespace troupe::streams::internal

#endif  // TROUPE_STREAMS_INTERNAL_ASYNC_STAGES_H_
