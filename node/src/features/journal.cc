// The journal's keys and commands.
#include "node/src/feature.h"
#include "node/src/journal/memory.h"
#include "node/src/journal/part.h"
#include "node/src/journal/reading.h"
#include "node/src/journal/url.h"
#include "troupe/node/journal_config.h"

namespace troupe::node {
namespace {

int RunAccept(const Arguments& arguments) {
  for (const std::string& data_dir : arguments.List("DATA_DIR")) {
    const absl::StatusOr<bool> forgotten = ForgetMark(data_dir);
    if (!forgotten.ok()) return Fail(kExitFailed, forgotten.status().message());
    if (const int code =
            Print(Printable(data_dir) +
                  (*forgotten ? " will take the store as it finds it\n"
                              : " remembers no store\n"))) {
      return code;
    }
  }
  return kExitOk;
}

class Journals final : public Feature {
 public:
  Keys TopKeys(Config& config, const Types&) const override {
    JournalConfig& c = config.Section<JournalConfig>();
    return {{"journal", "Where persistent actors keep their histories.",
             Section({{"url",
                       "`sqlite:FILE`, `redis://HOST:PORT` or "
                       "`postgresql://HOST/DATABASE`, the same store on every "
                       "node. By default, a SQLite file in `node.data_dir`.",
                       JournalUrl(&c.url)},
                      {"max_recoveries",
                       "How many actors replay at once. The rest wait.",
                       Integer(&c.options.max_recoveries, 1, 100'000)},
                      {"patience",
                       "How long a store that is out of reach is tried, before "
                       "commands fail.",
                       Time(&c.options.patience, Duration(0),
                            std::chrono::minutes(1))}})}};
  }

  Verdict Check(const Config& config, const Types&) const override {
    const JournalConfig& c = config.Section<JournalConfig>();
    if (c.url.empty() || !c.store) return {};
    return Problem{{"journal", "url"},
                   "cannot be set together with JournalConfig::store"};
  }

  std::unique_ptr<Part> MakePart(NodeHost& host) const override {
    return MakeJournalPart(host);
  }

  std::vector<Command> Commands() const override {
    return {JournalCommand(),
            {.name = "accept-journal",
             .summary = "Let stopped nodes use a journal that was replaced, "
                        "wiped or restored.",
             .examples = {"data/2551 data/2552 data/2553"},
             .options = {{.name = "DATA_DIR",
                          .doc = "The nodes' data directories",
                          .kind = Option::kList,
                          .required = true}},
             .run = RunAccept}};
  }
};

}  // namespace

std::unique_ptr<Feature> JournalFeature() {
  return std::make_unique<Journals>();
}

}  // namespace troupe::node
