// The three parts of a pipeline. They are recipes: immutable, cheap to copy,
// safe to share between threads, and good for any number of runs.
#ifndef TROUPE_STREAMS_SOURCE_H_
#define TROUPE_STREAMS_SOURCE_H_

#include <functional>
#include <memory>
#include <type_traits>
#include <utility>

#include "troupe/streams/chain.h"
#include "troupe/streams/running.h"

namespace troupe::streams {

template <class T, class R = Done>
class Sink;

namespace internal {

// What a sink S makes of Ts.
template <class S, class T>
using SinkResult = typename decltype(std::declval<const S&>().Attach(
    std::declval<const Source<T>&>()))::Element;

}  // namespace internal

// Emits Ts. See sources.h for ways to make one, and Chain for its operators.
template <class T>
class Source : public Chain<Source<T>, T> {
 public:
  // Starts the stream in a new child of `parent`, which is an ActorSystem or,
  // within an actor, `*this`. If that child is stopped, the stream is
  // cancelled.
  template <SinkFor<T> S>
  auto Run(Spawner& parent, const S& sink, RunOptions options = {}) const {
    using R = internal::SinkResult<S, T>;
    const auto box = [](R&& result) { return Message::Of(std::move(result)); };
    return Running<R>(parent, sink.Attach(*this).Map(box), std::move(options));
  }

  // Lets `decide` judge the failures of the operators so far, but for those
  // that an earlier Supervise covers.
  Source Supervise(Decider decide) const {
    return MakeSource<internal::SuperviseStage<T>>(*this, std::move(decide));
  }

  // Runs all the stages so far again when they fail.
  Source RestartWithBackoff(RestartOptions options = {}) const {
    return MakeSource<internal::RestartStage<T>>(*this, std::move(options));
  }

  // For MakeSource and Inlet.
  explicit Source(RefPtr<const internal::Plan> plan) : plan_(std::move(plan)) {}
  const internal::Plan& plan() const { return *plan_; }

 private:
  friend class Chain<Source, T>;

  template <class Lift>
  auto Extend(Lift lift) const {
    return lift(*this);
  }

  RefPtr<const internal::Plan> plan_;
};

// Turns Ins into Outs. A chain starts with `Flow<In>()`, which changes nothing.
template <class In, class Out>
class Flow : public Chain<Flow<In, Out>, Out> {
 public:
  using Function = std::function<Source<Out>(const Source<In>&)>;

  Flow()
    requires std::is_same_v<In, Out>
      : Flow([](const Source<In>& in) { return in; }) {}
  explicit Flow(Function apply)
      : apply_(std::make_shared<const Function>(std::move(apply))) {}

  // The same as `in.Via(*this)`.
  Source<Out> Apply(const Source<In>& in) const { return (*apply_)(in); }

  template <SinkFor<Out> S>
  auto To(const S& sink) const {
    return Sink<In, internal::SinkResult<S, Out>>(
        Extend([sink](const Source<Out>& out) { return sink.Attach(out); }));
  }

  // As for a Source. It covers only this flow, and not its input.
  Flow Supervise(Decider decide) const {
    return PerRun(
        [flow = *this, decide](const Context& context, const Source<In>& in) {
          return flow.Apply(in.Supervise(context.decider())).Supervise(decide);
        });
  }

  // Runs this flow anew when it fails, and lets its input wait meanwhile. The
  // elements that were inside it are lost, so it takes them one at a time.
  Flow RestartWithBackoff(RestartOptions options = {}) const {
    return PerRun([flow = *this, options](const Context&,
                                          const Source<In>& in) {
      const auto roster = std::make_shared<internal::Roster>(0);
      const Source<Out> attempt =
          flow.Apply(MakeSource<internal::JoinStage<In>>(
              roster, internal::Window::OnDemand(1)));
      const auto futile = [roster, ended_before = false](
                              const absl::Status& status) mutable {
        const std::optional<Ending> input = roster->ending();
        return input &&
               (std::exchange(ended_before, true) || input->status == status);
      };
      return internal::Rejoin<internal::Balancing>(
          in, roster,
          MakeSource<internal::RestartStage<Out>>(attempt, options, futile));
    });
  }

 private:
  friend class Chain<Flow, Out>;

  template <class Lift>
  auto Extend(Lift lift) const {
    using Next = typename internal::ResultOf<Lift, const Source<Out>&>::Element;
    return Flow<In, Next>([flow = *this, lift](const Source<In>& in) {
      return lift(flow.Apply(in));
    });
  }

  template <class F>
  static Flow PerRun(F make) {
    return Flow([make](const Source<In>& in) {
      return internal::Deferred(
          [make, in](const Context& context) { return make(context, in); });
    });
  }

  std::shared_ptr<const Function> apply_;
};

// Consumes Ts, and gives an R. Those of sinks.h suit any element type, and
// convert to this when one needs a name.
template <class T, class R>
class Sink {
 public:
  template <class S>
    requires(!std::is_same_v<S, Sink>) && SinkFor<S, T> &&
            std::is_same_v<internal::SinkResult<S, T>, R>
  Sink(const S& sink)  // NOLINT(google-explicit-constructor)
      : flow_([sink](const Source<T>& in) { return sink.Attach(in); }) {}

  // `flow` emits one element, which is the result.
  explicit Sink(Flow<T, R> flow) : flow_(std::move(flow)) {}

  // A Source of the result.
  Source<R> Attach(const Source<T>& in) const { return flow_.Apply(in); }

  // As for a Flow.
  Sink Supervise(Decider decide) const {
    return Sink(flow_.Supervise(std::move(decide)));
  }
  Sink RestartWithBackoff(RestartOptions options = {}) const {
    return Sink(flow_.RestartWithBackoff(std::move(options)));
  }

 private:
  Flow<T, R> flow_;
};

}  // namespace troupe::streams

#endif  // TROUPE_STREAMS_SOURCE_H_
