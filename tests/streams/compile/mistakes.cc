// Each mistake must give exactly one error, with the text that it is marked by.
#include <functional>
#include <memory>
#include <string>

#include "troupe/streams/streams.h"

namespace streams = troupe::streams;

class Printer : public troupe::Actor {
 public:
  using Accepts = troupe::Messages<std::string>;
  void On(const std::string&) {}
};

void Try(troupe::ActorSystem& system, troupe::Ref<Printer> printer) {
  const streams::Source<int> numbers = streams::Range(0, 9);
  const auto length = [](const std::string& text) { return text.size(); };
  const auto same = [](int n) { return n; };

  // Error: for call to 'Map'
  numbers.Map(length).Filter(same).Take(3).Run(system, streams::Collect());
  // Error: for call to 'Filter'
  numbers.Filter([](int) {}).Map(same);
  // Error: for call to 'MapAsync'
  numbers.MapAsync(4, same).Map(same);
  // Error: for call to 'FlatMapConcat'
  numbers.FlatMapConcat(same);
  // Error: for call to 'Scan'
  numbers.Scan(0, length);
  // Error: for call to 'Ask'
  numbers.Ask(1, printer);
  // Error: for call to 'Run'
  numbers.Run(system, streams::ForEach(length));
  // Error: for call to 'Via'
  numbers.Via(streams::Flow<std::string>());
  // Error: for call to 'Broadcast'
  streams::Empty<std::unique_ptr<int>>().Broadcast(
      2, streams::Merge<std::unique_ptr<int>>);
}
