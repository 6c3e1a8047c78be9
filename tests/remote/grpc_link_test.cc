// gRPC connections through a relay that can hold their bytes back.
#ifndef TROUPE_TEST_WITHOUT_GRPC

#include "tests/common/relay.h"
#include "tests/remote/nodes.h"
#include "troupe/remote/grpc_transport.h"

namespace troupe::test {
namespace {

using testkit::Await;
using testkit::AwaitError;

class GrpcLinkTest : public testing::Test {
 protected:
  GrpcLinkTest() {
    Await(caller_.At(relay_.address(), "/user/echo").Ask<Note>(MakeNote(0)));
  }

  Node caller_{MakeGrpcTransport()};
  Node callee_{MakeGrpcTransport()};
  TcpRelay relay_{callee_.address()};
};

// Otherwise a link would carry only 64 KiB in each of its round trips.
TEST_F(GrpcLinkTest, SendsMegabytesBeforeItHearsBack) {
  testkit::Probe probe(callee_.system);
  const AnyRef there = caller_.At(relay_.address(), probe.ref().Path());
  relay_.HoldFromCallee();
  for (int n = 0; n < 32; ++n) there.Tell(MakeNote(n, 64 << 10));
  for (int n = 0; n < 32; ++n) EXPECT_EQ(probe.Expect<Note>().n(), n);
}

TEST_F(GrpcLinkTest, GivesUpOnACallerThatFreezesDuringAWrite) {
  relay_.HoldFromCaller();
  relay_.HoldFromCallee();
  const AnyRef echo = callee_.At(caller_, caller_.echo);
  EXPECT_THAT(AwaitError(echo.Ask(MakeNote(1, 15 << 20), kPatience)),
              FailedWith(Outcome::kUnknown, "lost the connection"));
}

}  // namespace
}  // namespace troupe::test

#endif  // TROUPE_TEST_WITHOUT_GRPC
