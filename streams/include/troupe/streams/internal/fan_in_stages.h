// Stages with several inputs.
#ifndef TROUPE_STREAMS_INTERNAL_FAN_IN_STAGES_H_
#define TROUPE_STREAMS_INTERNAL_FAN_IN_STAGES_H_

#include <algorithm>
#include <cstddef>
#include <memory>
#include <optional>
#include <tuple>
#include <utility>
#include <vector>

#include "troupe/streams/stage.h"

namespace troupe::streams::internal {

// Runs the sources that it is given, one after another.
template <class T>
class ConcatStage final : public Stage<T> {
 public:
  ConcatStage(const Context& context, const Source<Source<T>>& sources)
      : context_(context), sources_(context, sources) {}

  void Pull(Outlet<T>& out) override {
    // Short sources share a pull, but endless empty ones must not keep it.
    for (size_t left = context_.batch(); left > 0; --left) {
      sources_.Request(!current_ && out.demand() > 0 ? 1 : 0);
      if (!current_) {
        if (sources_.empty() || out.demand() == 0) break;
        current_.emplace(context_, sources_.Pop());
      }
      current_->PassElements(out);
      if (!current_->finished()) break;
      if (!current_->ending().status.ok()) return current_->PassEnding(out);
      current_.reset();
    }
    if (!current_ || sources_.aborted()) sources_.PassEnding(out);
  }

 private:
  const Context context_;
  Inlet<Source<T>> sources_;
  std::optional<Inlet<T>> current_;
};

// Knows which of many inputs have something to do, so that idle ones cost
// nothing.
class ReadyList {
  class Shared;
  class EntrySignal;

 public:
  // One input's place. It starts out ready.
  class Entry {
   public:
    Entry(ReadyList& list, size_t id);
    Entry(const Entry&) = delete;
    ~Entry();

    Signal* signal() const { return signal_.get(); }
    // Call the first before pulling the input, and the second after using it.
    void BeginPull();
    void WakeIfMoved();

   private:
    const RefPtr<Signal> signal_;
  };

  explicit ReadyList(Waker parent);

  // The ids that have been woken since the last call. Some may be stale.
  const std::vector<size_t>& Take();

 private:
  const std::shared_ptr<Shared> shared_;
  std::vector<size_t> taken_;
};

// Runs up to `breadth` of the sources that it is given at once.
template <class T>
class MergeStage final : public Stage<T> {
 public:
  MergeStage(const Context& context, const Source<Source<T>>& sources,
             size_t breadth)
      : context_(context),
        breadth_(breadth),
        ready_(context.waker()),
        sources_(context, sources) {
    Require(breadth > 0, "the breadth must be at least 1");
  }

  void Pull(Outlet<T>& out) override {
    sources_.Request(breadth_ - running());
    while (running() < breadth_ && !sources_.empty()) Open(sources_.Pop());
    // Those that are running may be endless, so a failure does not wait.
    if (sources_.finished() && !sources_.ending().status.ok())
      return sources_.PassEnding(out);
    Fill(out);
    Drain(out);
    if (running() == 0) sources_.PassEnding(out);
  }

 private:
  struct Input {
    Input(MergeStage& stage, size_t id, const Source<T>& source)
        : entry(stage.ready_, id),
          in(stage.context_.With(entry.signal()), source) {}

    ReadyList::Entry entry;
    Inlet<T> in;
    bool queued = false;  // It is in `filled_`.
  };

  size_t running() const { return inputs_.size() - free_.size(); }

  static size_t Share(size_t demand, size_t among) {
    return std::max<size_t>(1, demand / std::max<size_t>(1, among));
  }

  void Open(const Source<T>& source) {
    if (free_.empty()) {
      free_.Push(inputs_.size());
      inputs_.emplace_back();
    }
    const size_t id = free_.Pop();
    inputs_[id] = std::make_unique<Input>(*this, id, source);
  }

  void Fill(Outlet<T>& out) {
    const std::vector<size_t>& ids = ready_.Take();
    const size_t share = Share(out.demand(), ids.size());
    for (const size_t id : ids) {
      Input* input = inputs_[id].get();
      if (input == nullptr) continue;
      input->entry.BeginPull();
      input->in.Request(share);
      if (input->in.aborted()) input->in.PassEnding(out);
      if (!input->queued) Place(id, out);
      if (inputs_[id]) input->entry.WakeIfMoved();
    }
  }

  // The inputs take turns.
  void Drain(Outlet<T>& out) {
    const size_t share = Share(out.demand(), filled_.size());
    while (out.demand() > 0 && !filled_.empty()) {
      const size_t id = filled_.Pop();
      inputs_[id]->in.MoveTo(out, std::min(share, out.demand()));
      inputs_[id]->entry.WakeIfMoved();
      Place(id, out);
    }
  }

  void Place(size_t id, Outlet<T>& out) {
    Input& input = *inputs_[id];
    input.queued = !input.in.empty();
    if (input.queued) return filled_.Push(id);
    if (!input.in.finished()) return;
    if (!input.in.ending().status.ok()) input.in.PassEnding(out);
    inputs_[id].reset();
    free_.Push(id);
    context_.PullAgain();
  }

  const Context context_;
  const size_t breadth_;
  ReadyList ready_;
  Inlet<Source<T>> sources_;
  std::vector<std::unique_ptr<Input>> inputs_;  // By id.
  Fifo<size_t> free_;
  Fifo<size_t> filled_;
};

// Makes an Out of one element from each input.
template <class Out, class... Ts>
class ZipStage final : public Stage<Out> {
 public:
  explicit ZipStage(const Context& context, const Source<Ts>&... sources)
      : ins_(std::make_unique<Inlet<Ts>>(context, sources)...) {}

  void Pull(Outlet<Out>& out) override {
    std::apply(
        [&out](auto&... ins) {
          (ins->Request(out.demand()), ...);
          while (out.demand() > 0 && (!ins->empty() && ...))
            out.Push(Out(ins->Pop()...));
          (ins->PassEnding(out), ...);
        },
        ins_);
  }

 private:
  const std::tuple<std::unique_ptr<Inlet<Ts>>...> ins_;
};

}  // namespace troupe::streams::internal

#endif  // TROUPE_STREAMS_INTERNAL_FAN_IN_STAGES_H_
