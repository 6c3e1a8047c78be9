#ifndef TROUPE_TESTKIT_PROBE_H_
#define TROUPE_TESTKIT_PROBE_H_

#include <gtest/gtest.h>

#include <chrono>
#include <cstddef>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

#include "troupe/core/system.h"
#include "troupe/testkit/expect.h"

namespace troupe::testkit {

// Costs nothing on virtual time, and is generous on a loaded machine.
inline constexpr Duration kPatience = std::chrono::seconds(60);

// An actor whose mail the test reads. For one thread, which is no actor's.
//
//   Probe probe(system);
//   probe.Send(counter, Get{});
//   EXPECT_EQ(probe.Expect<Count>().value, 0);
//
// On virtual time, waiting runs the actors and moves the clock no further than
// it must. An expectation that is not met fails the test and ends it.
class Probe {
 public:
  explicit Probe(ActorSystem& system);

  const AnyRef& ref() const { return ref_; }

  // Tells `receiver`, with this probe as the sender.
  template <class M>
  bool Send(const AnyRef& receiver, M&& message) const {
    return SendMessage(receiver, Message::Of(std::forward<M>(message)));
  }

  // The next message, which must be an M.
  template <class M>
  M Expect(Duration within = kPatience, Where where = Where::current()) {
    return std::move(*Next(&kTypeOf<M>, within, where).template As<M>());
  }

  // The same for one that must equal a value, or satisfy a gMock matcher.
  template <class M>
  M ExpectThat(const ::testing::Matcher<const M&>& matcher,
               Duration within = kPatience, Where where = Where::current()) {
    M message = Expect<M>(within, where);
    if (!matcher.Matches(message)) {
      std::ostringstream wanted;
      matcher.DescribeTo(&wanted);
      FailTest("Expected " + kTypeOf<M>.name() + " that " + wanted.str() +
                   ", but got " + ::testing::PrintToString(message),
               where);
    }
    return message;
  }

  // The next `count` messages, which must all be Ms.
  template <class M>
  std::vector<M> ExpectMany(size_t count, Where where = Where::current()) {
    std::vector<M> messages;
    while (messages.size() < count)
      messages.push_back(Expect<M>(kPatience, where));
    return messages;
  }

  // All that comes with no time passing, which must be Ms.
  template <class M>
  std::vector<M> Drain(Where where = Where::current()) {
    std::vector<M> messages;
    while (Message next = Receive(Duration::zero(), where)) {
      CheckType(next, kTypeOf<M>, where);
      messages.push_back(std::move(*next.As<M>()));
    }
    return messages;
  }

  Message ExpectAny(Duration within = kPatience,
                    Where where = Where::current()) {
    return Next(nullptr, within, where);
  }

  void ExpectNothing(Duration during = Duration::zero(),
                     Where where = Where::current());

  // Watches `actor`. Its Terminated must be the next message.
  void ExpectTerminated(const AnyRef& actor, Duration within = kPatience,
                        Where where = Where::current());

  // The next message, or an empty one if none comes in time.
  Message Receive(Duration within, Where where = Where::current());

  // Of the last message received.
  const AnyRef& sender() const { return sender_; }

  // Answers the last message received. A Failure fails its ask.
  template <class M>
  bool Reply(M&& reply) const {
    Message message = Message::Of(std::forward<M>(reply));
    message.MarkReply();
    return SendMessage(sender_, std::move(message));
  }

 private:
  static void CheckType(const Message& message, const MessageType& type,
                        Where where);

  bool SendMessage(const AnyRef& receiver, Message message) const;
  // A null type takes any.
  Message Next(const MessageType* type, Duration within, Where where);

  AnyRef ref_;
  AnyRef sender_;
};

}  // namespace troupe::testkit

#endif  // TROUPE_TESTKIT_PROBE_H_
