#!/usr/bin/env bash
# The pages that call the demo's cluster.

run README.md#run-it.console
run docs/node.md#http.console
echo '{"amount": 1}' >additions.jsonl
run docs/command-line.md#sending-messages.console
expect 0 '"36"' 'troupe ask /entity/counter/alice troupe.demo.Get'
run docs/command-line.md#load.sh
run docs/journal.md#reading-it-from-the-command-line.console

# Each path in the table of commands answers.
grep -o '| `/v1/[A-Za-z/?=-]*' "$DOCS_ROOT/docs/command-line.md" | sed 's/.*`//; s/TYPE/account/' |
  while read -r path; do curl --silent --show-error --fail --output /dev/null "http://127.0.0.1:8551$path"; done
stop

run docs/pubsub.md#a-chat-service.console
stop
