#include "account.h"

#include "troupe/persistence/sqlite.h"
#include "troupe/testkit/testkit.h"

namespace bank {
namespace {

using troupe::testkit::Await;
using troupe::testkit::AwaitError;

class AccountTest : public testing::Test {
 protected:
  troupe::testkit::TestSystem system_;
  troupe::Journal journal_ = troupe::MemoryJournal(system_);
  troupe::Ref<Account> account_ = system_.Spawn<Account>("alice");
};

TEST_F(AccountTest, KeepsItsBalanceThroughAStop) {
  Deposit deposit;
  deposit.set_amount(5);
  EXPECT_EQ(Await(account_.Ask(deposit)).amount(), 5);

  Await(account_.StopGracefully());
  account_ = system_.Spawn<Account>("alice");
  EXPECT_EQ(Await(account_.Ask(GetBalance())).amount(), 5);
}

TEST_F(AccountTest, RefusesAnOverdraft) {
  Withdraw withdraw;
  withdraw.set_amount(1);
  EXPECT_EQ(AwaitError(account_.Ask(withdraw)).message(),
            "the balance is too low");
}

}  // namespace
}  // namespace bank
