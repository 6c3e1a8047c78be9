#include "tests/system/persistence/depositors.h"

#include <random>
#include <utility>

#include "absl/strings/str_cat.h"
#include "troupe/core/outcome.h"

namespace troupe::test {

Depositors::Depositors(const StoreServer& store, std::string type,
                       std::vector<Daemon*> nodes, Duration timeout,
                       Duration longest_rest)
    : store_(store),
      type_(std::move(type)),
      nodes_(std::move(nodes)),
      timeout_(timeout),
      longest_rest_(longest_rest) {
  for (int shard = 0; shard < Bank::kShards; ++shard) {
    Client& client = clients_.emplace_back();
    client.id = absl::StrCat(shard, "-client");
    client.keyed = shard % 2 == 1;
    client.thread = std::thread([this, &client, shard] { Run(client, shard); });
  }
}

std::string Depositors::PathOf(const Client& client) const {
  return absl::StrCat("/entity/", type_, "/", client.id);
}

void Depositors::Run(Client& client, int seed) {
  std::mt19937_64 random(seed);
  int64_t amount = 1;
  for (size_t turn = 0; !stopping_; ++turn) {
    const auto balance = nodes_[turn % nodes_.size()]->Ask<demo::Balance>(
        PathOf(client), DepositOf(amount), timeout_,
        client.keyed ? absl::StrCat("deposit-", amount) : "");
    if (balance.ok()) {
      client.balances[amount++] = balance->amount();
      ++client.acknowledged;
      std::this_thread::sleep_for(longest_rest_ * (random() % 100) / 100);
      continue;
    }
    if (OutcomeOf(balance.status()) != Outcome::kNotDelivered) {
      client.doubtful.insert(amount);
    }
    if (!client.keyed) ++amount;
    {
      Lock lock(mutex_);
      errors_.emplace(balance.status().message());
    }
    ++failures_;
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
}

bool Depositors::AwaitProgress() {
  std::vector<int> before;
  for (const Client& client : clients_) before.push_back(client.acknowledged);
  return Eventually([&] {
    for (size_t i = 0; i < clients_.size(); ++i) {
      if (clients_[i].acknowledged < before[i] + 2) return false;
    }
    return true;
  });
}

int Depositors::acknowledged() const {
  int sum = 0;
  for (const Client& client : clients_) sum += client.acknowledged;
  return sum;
}

std::set<std::string> Depositors::errors() const {
  Lock lock(mutex_);
  return errors_;
}

void Depositors::Stop() {
  if (stopping_.exchange(true)) return;
  for (Client& client : clients_) client.thread.join();
}

absl::Status Depositors::Audit(Daemon& witness) {
  Stop();
  absl::Status status;
  for (const Client& client : clients_) status.Update(Audit(client, witness));
  return status;
}

absl::Status Depositors::Audit(const Client& client, Daemon& witness) {
  const auto wrong = [&](const auto&... words) {
    return absl::DataLossError(absl::StrCat(client.id, ": ", words...));
  };
  // It comes after any deposit whose client gave up waiting.
  const auto total =
      witness.Ask<demo::Balance>(PathOf(client), DepositOf(1 << 30));
  if (!total.ok()) return total.status();
  const auto stored = StoredDeposits(store_, type_, client.id);
  if (!stored.ok()) return stored.status();

  std::map<int64_t, int64_t> expected = client.balances;
  expected[1 << 30] = total->amount();
  std::set<int64_t> seen;
  int64_t sum = 0;
  for (const int64_t amount : *stored) {
    sum += amount;
    if (!seen.insert(amount).second) return wrong(amount, " is stored twice");
    if (const auto reply = expected.extract(amount)) {
      if (reply.mapped() == sum) continue;
      return wrong("the reply to ", amount, " was ", reply.mapped(),
                   ", but the events come to ", sum);
    }
    if (!client.doubtful.contains(amount)) {
      return wrong(amount, " is stored, but was said not to be delivered");
    }
  }
  if (expected.empty()) return {};
  return wrong(expected.begin()->first, " was acknowledged, and is lost");
}

}  // namespace troupe::test
