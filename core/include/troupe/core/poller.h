// How a transport shares the workers of the default pool.
#ifndef TROUPE_CORE_POLLER_H_
#define TROUPE_CORE_POLLER_H_

namespace troupe {

// Work for ActorSystem::Post.
class Runnable {
 public:
  virtual void Run() = 0;

 protected:
  ~Runnable() = default;
};

// A source of events that the workers poll, so that the thread that reads a
// message also runs its actor. One thread at a time calls Poll and Wait.
class Poller {
 public:
  // Handles the events that are ready, and says whether there were any.
  virtual bool Poll() = 0;

  // Blocks until Poll has something to do, or Interrupt is called.
  virtual void Wait() = 0;

  // Ends the current Wait, or else the next. Any thread may call it.
  virtual void Interrupt() = 0;

 protected:
  ~Poller() = default;
};

}  // namespace troupe

#endif  // TROUPE_CORE_POLLER_H_
