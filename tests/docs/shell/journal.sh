#!/usr/bin/env bash
# Follows docs/journal.md on each store: a restore must undo what came after the backup.

echo 'name: docs
node: {listen: 127.0.0.1:2551}
entities: {account: {type: troupe.demo.Account, shards: 1}}' >node.yaml

# deposit URL BALANCE: starts a node, pays 1 into an account, and expects that balance.
deposit() {
  troupe node node.yaml --set "journal.url=$1" 2>>node.log &
  troupe wait
  expect 0 "\"amount\":\"$2\"" "troupe ask /entity/account/a troupe.demo.Deposit '{\"amount\": 1}' --timeout 1m"
  stop
}

# prove URL BACK_UP RESTORE: the last two are commands.
prove() {
  deposit "$1" 1
  eval "$2"
  deposit "$1" 2
  eval "$3"
  cp -r data/2551 data/2552
  cp -r data/2551 data/2553
  run docs/journal.md#a-store-that-has-changed.sh
  deposit "$1" 2
  rm -r data
}

prove sqlite:data/journal.db 'run docs/journal.md#of-sqlite.sh' 'run docs/journal.md#of-sqlite.2.sh'

export URL=redis://127.0.0.1:2558 PASSWORD=secret
start_redis() {
  redis-server --bind 127.0.0.1 --port 2558 --appendonly yes --appendfsync always --save '' \
    --repl-diskless-sync-delay 0 >>redis.log &
  redis=$!
  until [[ $(redis-cli -u "$URL" ping 2>&1) == PONG ]]; do sleep 0.05; done
  run docs/journal.md#redis.sh
}
restore_redis() {
  kill "$redis"
  wait "$redis"
  run docs/journal.md#of-redis.2.sh
  start_redis
}
start_redis
prove "redis://troupe:$PASSWORD@127.0.0.1:2558" 'run docs/journal.md#of-redis.sh' restore_redis

# Debian keeps the server's programs out of PATH, and they refuse to run as root.
PATH=$(pg_config --bindir):$PATH
URL=postgresql://troupe@127.0.0.1:2559/postgres
mkdir postgres
as_owner=()
if ((EUID == 0)); then
  chmod a+x "$DOCS_WORK"
  chown nobody postgres
  as_owner=(setpriv --reuid nobody --regid nogroup --clear-groups)
fi
"${as_owner[@]}" initdb --pgdata postgres --username troupe --auth trust --no-sync --no-locale >postgres.log
"${as_owner[@]}" postgres -D postgres -h 127.0.0.1 -p 2559 -k '' 2>>postgres.log &
until pg_isready --quiet --dbname "$URL"; do sleep 0.05; done
prove "$URL" 'run docs/journal.md#of-postgresql.sh' 'run docs/journal.md#of-postgresql.2.sh'
