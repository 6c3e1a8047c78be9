#include "persistence/postgres/src/connection.h"

#include <poll.h>

#include <vector>

#include "absl/strings/str_format.h"
#include "persistence/src/server_store.h"

namespace troupe::postgres {
namespace {

using persistence::AppendBigEndian;
using persistence::kServerTimeout;
using persistence::TakeBigEndian;

constexpr size_t kNowhere = std::string_view::npos;

// An array starts with its dimensions, flags, type, length and lower bound.
constexpr size_t kArrayLengthAt = 12;

absl::Status BadUrl(std::string_view cause) {
  return absl::InvalidArgumentError(absl::StrFormat(
      "%s; the form is postgresql://[USER[:PASSWORD]@]HOST[:PORT]/DATABASE, "
      "with any of @ / ? & %% in a password percent-encoded",
      cause));
}

std::string_view FieldOf(const PGresult* result, int field) {
  const char* const text = PQresultErrorField(result, field);
  return text != nullptr ? text : "";
}

}  // namespace

// libpq's own errors quote the URL. It also takes the pieces of a password that
// was not encoded for a host, port or database, and later errors quote those.
absl::Status CheckUrl(const std::string& url) {
  if (!url.starts_with("postgresql://") && !url.starts_with("postgres://")) {
    return BadUrl("this is no PostgreSQL URL");
  }
  const size_t at = url.rfind('@');
  if (at != kNowhere && url.find_first_of("@/?", url.find("//") + 2) != at) {
    return BadUrl("the URL has an @ that does not end the user and password");
  }
  const std::unique_ptr<PQconninfoOption, decltype(&PQconninfoFree)> options(
      PQconninfoParse(url.c_str(), nullptr), &PQconninfoFree);
  if (options == nullptr || url.find('\0') != kNowhere) {
    return BadUrl("the URL is malformed, or has an unknown parameter");
  }
  for (const auto* option = options.get(); option->keyword; ++option) {
    if (option->val != nullptr && option->keyword == std::string_view("port") &&
        std::string_view(option->val).find_first_not_of("0123456789,") !=
            kNowhere) {
      return BadUrl("the port is not a number");
    }
  }
  return {};
}

std::string Int8(uint64_t value) {
  std::string bytes;
  AppendBigEndian(bytes, value);
  return bytes;
}

Array Array::OfNumbers() { return Array(/*int8*/ 20); }
Array Array::OfBytes() { return Array(/*bytea*/ 17); }

Array::Array(Oid element_type) {
  for (const uint32_t word : {1u, 0u, element_type, 0u, 1u}) {
    AppendBigEndian(bytes_, word);
  }
}

void Array::Add(uint64_t number) {
  AppendBigEndian<uint32_t>(bytes_, sizeof(number));
  AppendBigEndian(bytes_, number);
  ++count_;
}

void Array::Add(std::string_view bytes) {
  AppendBigEndian<uint32_t>(bytes_, bytes.size());
  bytes_.append(bytes);
  ++count_;
}

std::string_view Array::Finish() {
  std::string length;
  AppendBigEndian(length, count_);
  return bytes_.replace(kArrayLengthAt, length.size(), length);
}

Elements::Elements(std::string_view array) {
  if (array.size() <= kArrayLengthAt) return;
  rest_ = array.substr(kArrayLengthAt);
  left_ = TakeBigEndian<uint32_t>(rest_);
  TakeBigEndian<uint32_t>(rest_);
}

std::string_view Elements::TakeBytes() {
  --left_;
  const auto size = TakeBigEndian<uint32_t>(rest_);
  const std::string_view bytes = rest_.substr(0, size);
  rest_.remove_prefix(bytes.size());
  return bytes;
}

uint64_t Elements::TakeNumber() {
  std::string_view bytes = TakeBytes();
  return TakeBigEndian<uint64_t>(bytes);
}

std::string_view Rows::Bytes(int row, int column) const {
  return std::string_view(PQgetvalue(get(), row, column),
                          PQgetlength(get(), row, column));
}

uint64_t Rows::Number(int row, int column) const {
  std::string_view bytes = Bytes(row, column);
  return TakeBigEndian<uint64_t>(bytes);
}

absl::StatusOr<Connection> Connection::Open(const std::string& url) {
  // The URL comes last, so that its parameters override these.
  const std::string timeout = std::to_string(kServerTimeout.count());
  const char* const keys[] = {"connect_timeout", "fallback_application_name",
                              "dbname", nullptr};
  const char* const values[] = {timeout.c_str(), "troupe", url.c_str(),
                                nullptr};
  PGconn* const raw = PQconnectdbParams(keys, values, /*expand_dbname=*/1);
  Connection connection(raw);
  if (PQstatus(raw) != CONNECTION_OK || PQsetnonblocking(raw, 1) != 0) {
    const absl::Status broken = connection.Broken(PQerrorMessage(raw));
    // libpq gives no code for a failed login.
    const bool refused =
        PQconnectionNeedsPassword(raw) ||
        broken.message().find("authentication failed") != kNowhere;
    if (!refused) return broken;
    return absl::UnauthenticatedError(
        absl::StrFormat("PostgreSQL at %s:%s refused the user or password",
                        PQhost(raw), PQport(raw)));
  }
  connection.name_ =
      absl::StrFormat("PostgreSQL at %s:%s", PQhost(raw), PQport(raw));
  PQsetNoticeProcessor(raw, [](void*, const char*) {}, nullptr);
  return connection;
}

absl::StatusOr<Rows> Connection::Run(const std::string& statements) {
  return Await(PQsendQuery(connection_.get(), statements.c_str()));
}

absl::StatusOr<Rows> Connection::Call(
    const char* statement, std::initializer_list<std::string_view> parameters) {
  std::string& name = prepared_[statement];
  if (name.empty()) {
    const std::string fresh = absl::StrFormat("troupe_%p", statement);
    auto prepared = Await(
        PQsendPrepare(connection_.get(), fresh.c_str(), statement, 0, nullptr));
    if (!prepared.ok()) return prepared;
    name = fresh;
  }
  std::vector<const char*> values;
  std::vector<int> sizes;
  for (const std::string_view parameter : parameters) {
    values.push_back(parameter.empty() ? "" : parameter.data());
    sizes.push_back(parameter.size());
  }
  const std::vector<int> binary(values.size(), 1);
  return Await(PQsendQueryPrepared(connection_.get(), name.c_str(),
                                   values.size(), values.data(), sizes.data(),
                                   binary.data(), /*resultFormat=*/1));
}

// Rows come before their transaction commits, so only the end of the results
// says that it has.
absl::StatusOr<Rows> Connection::Await(int sent) {
  if (sent == 0) return Broken(PQerrorMessage(connection_.get()));
  absl::StatusOr<Rows> outcome = Rows(nullptr);
  while (true) {
    if (absl::Status came = AwaitResult(); !came.ok()) {
      return outcome.ok() ? came : outcome.status();
    }
    Rows rows(PQgetResult(connection_.get()));
    if (rows.get() == nullptr) return outcome;
    if (!outcome.ok()) continue;
    if (PQresultStatus(rows.get()) == PGRES_FATAL_ERROR) {
      outcome = ErrorIn(rows.get());
    } else {
      outcome = std::move(rows);
    }
  }
}

absl::Status Connection::AwaitResult() {
  PGconn* const raw = connection_.get();
  while (true) {
    const int unsent = PQflush(raw);
    if (unsent < 0) return Broken(PQerrorMessage(raw));
    if (unsent == 0 && !PQisBusy(raw)) return {};
    pollfd socket = {.fd = PQsocket(raw), .events = POLLIN};
    if (unsent != 0) socket.events |= POLLOUT;
    if (poll(&socket, 1, std::chrono::milliseconds(kServerTimeout).count()) ==
        0) {
      return Broken(
          absl::StrFormat("no answer within %ds", kServerTimeout.count()));
    }
    if (PQconsumeInput(raw) == 0) return Broken(PQerrorMessage(raw));
  }
}

absl::Status Connection::ErrorIn(const PGresult* result) const {
  const std::string_view state = FieldOf(result, PG_DIAG_SQLSTATE);
  if (state.empty()) return Broken(PQresultErrorMessage(result));
  absl::StatusCode code = absl::StatusCode::kUnavailable;
  // After a PANIC, unlike an ERROR, the transaction may yet have committed.
  if (state == "53100" &&
      FieldOf(result, PG_DIAG_SEVERITY_NONLOCALIZED) == "ERROR") {
    code = absl::StatusCode::kResourceExhausted;
  } else if (state == "3F000" || state == "42P01" || state == "42883") {
    code = absl::StatusCode::kNotFound;
  } else if (state == "23505") {
    code = absl::StatusCode::kAlreadyExists;
  } else if (state == "42501") {  // A privilege is lacking.
    code = absl::StatusCode::kFailedPrecondition;
  }
  return absl::Status(
      code, absl::StrFormat("%s: %s", name_,
                            FieldOf(result, PG_DIAG_MESSAGE_PRIMARY)));
}

absl::Status Connection::Broken(std::string_view cause) const {
  return absl::UnavailableError(absl::StrFormat(
      "%s is out of reach: %s", name_, cause.substr(0, cause.find('\n'))));
}

}  // namespace troupe::postgres
