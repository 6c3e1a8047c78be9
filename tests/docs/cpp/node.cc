// What the samples of the other modules leave out. A header that a sample
// includes inside a function must be here already.
#include "troupe/node/node.h"

#include <atomic>
#include <set>
#include <string>
#include <vector>

#include "samples.pb.h"
#include "troupe/cluster/pub_sub.h"
#include "troupe/cluster/replicated.h"
#include "troupe/core/context.h"
#include "troupe/core/metrics.h"
#include "troupe/demo/demo.pb.h"
#include "troupe/node/node_main.h"
#include "troupe/persistence/conformance.h"
#include "troupe/persistence/durable_state.h"
#include "troupe/persistence/event_sourced.h"
#include "troupe/persistence/query.h"
#include "troupe/persistence/sqlite.h"
#include "troupe/persistence/table.h"
#include "troupe/remote/cluster_client.h"
#include "troupe/remote/grpc_transport.h"
#include "troupe/remote/remote.h"
#include "troupe/remote/stream_ref.h"
#include "troupe/sharding/delivery.h"
#include "troupe/sharding/entity.h"
#include "troupe/sharding/reminder.h"
#include "troupe/streams/streams.h"
#include "troupe/testkit/test_cluster.h"
#include "troupe/testkit/testkit.h"

using namespace std::chrono_literals;
using namespace samples;
using namespace troupe::demo;
using troupe::ActorSystem;
using troupe::AnyRef;
using troupe::Node;
using troupe::Task;

// Persistence.

#include "docs/persistence.md#persistent-actors.cpp"

Deposit DepositOf(int amount);
Deposited DepositedFor(const Deposit& deposit);

class Pipelined : public troupe::EventSourced<Pipelined, Balance> {
 public:
  using Accepts = troupe::Messages<Deposit>;
  static void Apply(Balance& state, const Deposited& event);

#include "docs/persistence.md#storing-events.cpp"

 public:
#include "docs/persistence.md#queries.cpp"
};

#include "docs/persistence.md#durable-state.cpp"

Task<> Query(troupe::Journal journal, uint64_t offset) {
#include "docs/persistence.md#queries.2.cpp"
}

Task<> Table(troupe::Journal journal, uint64_t offset) {
#include "docs/persistence.md#tables.cpp"
}

void InTests(ActorSystem& other) {
  other.Spawn<Pipelined>("pipelined");
  other.Spawn<Profile>("profile");
#include "docs/persistence.md#in-tests.cpp"
}

void WipeMyDatabase();
void KillAndRestartMyDatabase();
troupe::StoreConnector MyStore(const std::string& host);

#include "docs/journal.md#your-own-store.cpp"

// Remoting.

void Remoting(Ping ping) {
#include "docs/remoting.md#remoting.cpp"
}

struct GetLogs {};
using LogLine = Headline;

class Remoter : public troupe::Actor {
  void Deploy(Node& node) {
#include "docs/remoting.md#watching-and-deploying.cpp"
  }
};

namespace stream_refs {

using namespace troupe::streams;

Source<LogLine> LogLines();
void Print(const LogLine& line);

class Logs : public troupe::Actor {
 public:
  using Accepts = troupe::Messages<GetLogs>;
#include "docs/streams.md#across-nodes.cpp"
};

class Reader : public troupe::Actor {
  Task<absl::StatusOr<troupe::Done>> Read(troupe::Ref<Logs> logs) {
#include "docs/streams.md#across-nodes.2.cpp"
  }
};

}  // namespace stream_refs

void Client(Deposit deposit, AnyRef listener, Headline headline) {
#include "docs/clients.md#c.cpp"
}

// The cluster.

void Membership(Node& node) {
#include "docs/cluster.md#following-membership-from-an-actor.cpp"
}

void Topics(Node& node, Headline headline) {
#include "docs/pubsub.md#pubsub.cpp"
}

class Presence : public troupe::Actor {
  Task<> Arrive(std::string user) {
#include "docs/replicated-data.md#replicated-data.cpp"
  }
};

// Sharding.

void Entities(Node& node, Add add) {
#include "docs/sharding.md#sharding.cpp"

  {
#include "docs/sharding.md#singletons.cpp"
  }
}

#include "docs/sharding.md#reminders.cpp"

troupe::Props LoanProps() { return troupe::Props::Of<Loan>(); }

Task<> Deliver(Node& node, troupe::Types& types,
               troupe::Entities<Account> accounts, Deposit deposit) {
#include "docs/delivery.md#reliable-delivery.cpp"
}

// Nodes.

#include "docs/node.md#your-own-daemon.cpp"

struct Database {};

void Constructors(troupe::Types& types, Database& database) {
#include "docs/node.md#your-own-daemon.2.cpp"
}

absl::Status Embed(const troupe::Types& types, troupe::LogSink my_sink,
                   void ask_main_to_stop(const absl::Status&),
                   Deposit deposit) {
#include "docs/node.md#inside-another-program.cpp"
}

class Shop {
  void Measure(ActorSystem& system) {
#include "docs/observability.md#metrics.cpp"
  }

  std::atomic<int64_t> orders_;
  troupe::DurationHistogram checkout_times_;
  troupe::Metrics::Handle handle_;
};

struct Request {
  void SetHeader(const std::string& name, const std::string& value);
};

void Trace(const std::string& traceparent, AnyRef account, Deposit deposit,
           Request request) {
#include "docs/observability.md#tracing.cpp"
}

// The test kit.

struct GetUser {};
struct LoggedOut {
  std::string reason;
};
struct User {
  std::string name;
};

class Session : public troupe::Actor {
 public:
  using Accepts = troupe::Messages<GetUser>;
  explicit Session(AnyRef audit);
  User On(const GetUser&);
};

#include "docs/testing.md#testing-actors.cpp"

struct AddItem {};
struct Items {
  int count() const;
};

class Cart : public troupe::Actor {
 public:
  using Accepts = troupe::Messages<AddItem>;
  Items On(const AddItem&);
};

#include "docs/testing.md#testcluster.cpp"
