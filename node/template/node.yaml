name: @name@
node:
  listen: 127.0.0.1:2551
  http: 127.0.0.1:8551
journal:
  url: sqlite:data/journal.db   # Nodes on several hosts need redis:// or postgresql://.
entities:
  account: {type: bank.Account}
