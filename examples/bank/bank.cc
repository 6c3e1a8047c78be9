// Moves money between accounts, and neither loses nor makes any in a crash.
//
// A transfer is one event in the payer's history, which also notes what is now
// owed. A reminder has the payer hand that to the outbox, and the outbox
// delivers it to the payee. Each of these steps is repeated until it is known
// to be done, and counts only once.
#include <chrono>
#include <cstdint>
#include <limits>

#include "bank.pb.h"
#include "troupe/node/node.h"
#include "troupe/node/node_main.h"
#include "troupe/persistence/event_sourced.h"
#include "troupe/sharding/delivery.h"
#include "troupe/sharding/reminder.h"

namespace bank {
namespace {

absl::Status CheckAmount(int64_t amount) {
  if (amount > 0 && amount <= std::numeric_limits<int32_t>::max()) return {};
  return absl::InvalidArgumentError("an amount is from 1 to 2147483647");
}

class Account : public troupe::EventSourced<Account, AccountState> {
 public:
  using Accepts =
      troupe::Messages<Credit, Transfer, GetAccount, troupe::Reminder>;

  explicit Account(troupe::Node& node) : outbox_(node.Singleton("outbox")) {}

  AccountState On(const GetAccount&) { return state(); }

  troupe::Task<absl::Status> On(const Credit& credit) {
    const absl::Status valid = CheckAmount(credit.amount());
    if (valid.ok()) co_await Persist(credit);
    co_return valid;
  }

  troupe::Task<absl::Status> On(const Transfer& transfer) {
    absl::Status status = CheckAmount(transfer.amount());
    status.Update(troupe::CheckEntityId(transfer.to()));
    if (!status.ok()) co_return status;
    if (transfer.amount() > state().balance()) {
      co_return absl::FailedPreconditionError("the balance is too low");
    }
    // The reminder comes first, so that no debt is ever stored without one.
    status =
        (co_await troupe::SetReminder("pay", std::chrono::seconds(0))).status();
    if (!status.ok()) co_return status;
    Debited debited;
    *debited.mutable_transfer() = transfer;
    co_await Persist(debited);
    co_return absl::OkStatus();
  }

  // After an error, the reminder comes again.
  troupe::Task<absl::Status> On(const troupe::Reminder&) {
    uint64_t number = state().handed();
    for (const Transfer& owed : state().owed()) {
      Credit credit;
      credit.set_amount(owed.amount());
      const auto sent =
          co_await outbox_.Send(Sibling(owed.to()), credit, {id(), ++number});
      if (!sent.ok()) co_return sent.status();
    }
    Handed handed;
    handed.set_count(state().owed_size());
    if (handed.count() > 0) co_await Persist(handed);
    co_return absl::OkStatus();
  }

  static void Apply(AccountState& state, const Credit& credit) {
    state.set_balance(state.balance() + credit.amount());
  }
  static void Apply(AccountState& state, const Debited& debited) {
    state.set_balance(state.balance() - debited.transfer().amount());
    *state.add_owed() = debited.transfer();
  }
  static void Apply(AccountState& state, const Handed& handed) {
    state.mutable_owed()->DeleteSubrange(0, handed.count());
    state.set_handed(state.handed() + handed.count());
  }

 private:
  const troupe::Producer outbox_;
};

}  // namespace
}  // namespace bank

int main(int argc, char** argv) {
  return troupe::NodeMain(
      argc, argv,
      troupe::Types()
          .Add<bank::Account>("bank.Account")
          .AddProps("bank.Outbox",
                    *troupe::ProducerProps({.queue = "transfers"}),
                    /*persistent=*/true));
}
