#include "troupe/persistence/conformance.h"

#include <memory>

#include "tests/system/harness/store_server.h"

namespace troupe::test {
namespace {

template <StoreKind kKind>
StoreSubject SubjectOf() {
  static std::unique_ptr<StoreServer> server;
  StoreSubject subject = {.name = testing::PrintToString(kKind)};
  subject.make_empty = [] {
    if (server == nullptr) server = StoreServer::Started(kKind);
    server->Flush();
    return server->Connector();
  };
  if (kKind != StoreKind::kSqlite) {
    subject.crash = [] {
      server->Kill();
      server->Start();
    };
  }
  return subject;
}

INSTANTIATE_TEST_SUITE_P(Stores, StoreConformance,
                         testing::Values(SubjectOf<StoreKind::kSqlite>(),
                                         SubjectOf<StoreKind::kRedis>(),
                                         SubjectOf<StoreKind::kPostgres>()),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace troupe::test
