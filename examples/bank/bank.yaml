# example_bank up examples/bank/bank.yaml --nodes 3
# example_bank ask /entity/account/alice bank.Credit '{"amount": 100}'
# example_bank ask /entity/account/alice bank.Transfer '{"to": "bob", "amount": 30}'
# example_bank ask /entity/account/bob bank.GetAccount
name: bank
journal:
  url: sqlite:data/bank.db
entities:
  account: {type: bank.Account, shards: 32}
singletons:
  outbox: {type: bank.Outbox}
