// What the samples of the core and of streams leave out. No header of another
// module is included.
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "troupe/core/system.h"
#include "troupe/core/when.h"

using namespace std::chrono_literals;
using namespace troupe;

void Readme() {
#include "README.md#write-an-actor.cpp"
}

namespace actors_page {

struct Flush {};
struct Retry {};
struct Request {};
struct Token {};
struct BadInput : std::exception {};
struct GetQuote {
  std::string item;
};
struct GetPrice {
  std::string item;
};
struct GetStock {
  std::string item;
};
struct Quote {};
struct OrderPlaced {
  int id;
};
struct Tick {
  int cents;
};
struct Server {
  absl::Status Close();
};
class Writer : public Actor {};
class Fibonacci : public Actor {};

Quote Render(const std::tuple<double, int>& price_and_stock);

class Shop : public Actor {
  void Paths(ActorSystem& system) {
#include "docs/actors.md#paths-and-selections.cpp"
  }

  void Supervise() {
#include "docs/actors.md#supervision.cpp"
  }

  void AwaitToken() {
#include "docs/actors.md#become-stash-and-timers.cpp"
  }

#include "docs/actors.md#awaiting.cpp"

  Token token_;
  Ref<Protocol<Call<GetPrice, double>>> prices_;
  Ref<Protocol<Call<GetStock, int>>> stock_;
};

void Mailboxes() {
#include "docs/actors.md#mailboxes-and-dispatchers.cpp"
}

void OptionsByPath() {
#include "docs/actors.md#options-by-path.cpp"
}

void Events(ActorSystem& system, AnyRef actor) {
#include "docs/actors.md#the-event-bus-and-dead-letters.cpp"
}

void Shutdown(ActorSystem& system, AnyRef writer, Server& server) {
#include "docs/actors.md#shutdown.cpp"
}

void Routers(ActorSystem& system) {
#include "docs/routers.md#routers.cpp"
}

}  // namespace actors_page

// Only now, because the pages above claim to need no more.
#include "troupe/streams/streams.h"

namespace streams_page {

using namespace troupe::streams;

struct Order {
  bool is_paid;
};
struct Price {
  int64_t cents;
};
struct Reading {};
struct Photo {};
struct Thumbnail {};
struct Labels {};

absl::StatusOr<Order> ParseOrder(const std::string& line);
absl::StatusOr<int> Parse(const std::string& line);
void Store(Reading reading);
int Count(int count, const std::string& line);
Thumbnail Shrink(Photo photo);

void First(ActorSystem& system, Ref<Protocol<Call<Order, Price>>> pricer) {
#include "docs/streams.md#streams.cpp"
}

Task<> Offer(ActorSystem& system, Reading reading) {
#include "docs/streams.md#sources.cpp"
}

void Failure(Source<std::string> lines) {
#include "docs/streams.md#failure.cpp"
}

void Junctions(ActorSystem& system, Source<std::string> lines,
               Source<Photo> photos,
               Ref<Protocol<Call<Photo, Labels>>> classifier) {
#include "docs/streams.md#fan-in-and-fan-out.cpp"
}

void OwnOperator(Source<int> numbers) {
#include "docs/streams.md#your-own-operators.cpp"
}

}  // namespace streams_page
