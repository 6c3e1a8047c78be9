#ifndef BANK_ACCOUNT_H_
#define BANK_ACCOUNT_H_

#include "bank.pb.h"
#include "troupe/persistence/event_sourced.h"

namespace bank {

// One for each id in the whole cluster. Its balance is the sum of its events.
class Account : public troupe::EventSourced<Account, Balance> {
 public:
  using Accepts = troupe::Messages<Deposit, Withdraw, GetBalance>;

  troupe::Task<Balance> On(const Deposit& deposit) {
    co_await Persist(Booking(deposit.amount()));
    co_return state();
  }

  troupe::Task<absl::StatusOr<Balance>> On(const Withdraw& withdraw) {
    const int64_t amount = withdraw.amount();
    if (amount > state().amount())
      co_return absl::FailedPreconditionError("the balance is too low");
    co_await Persist(Booking(-amount));
    co_return state();
  }

  Balance On(const GetBalance&) { return state(); }

  // The only code that changes the state, now and in every replay.
  static void Apply(Balance& balance, const Booked& booked) {
    balance.set_amount(balance.amount() + booked.change());
  }

 private:
  static Booked Booking(int64_t change) {
    Booked booked;
    booked.set_change(change);
    return booked;
  }
};

}  // namespace bank

#endif  // BANK_ACCOUNT_H_
