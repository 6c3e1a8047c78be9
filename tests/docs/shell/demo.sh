#!/usr/bin/env bash
# The pages that call the demo's cluster.
# shellcheck source=tests/docs/shell/prelude.bash
source "$DOCS_WORK/shell/prelude.bash"

run README.md#run-it.console
run docs/node.md#http.console
echo '{"amount": 1}' >additions.jsonl
run docs/command-line.md#sending-messages.console
expect 0 '"36"' 'troupe ask /entity/counter/alice troupe.demo.Get'
run docs/command-line.md#load.sh
run docs/journal.md#reading-it-from-the-command-line.console
stop

run docs/pubsub.md#a-chat-service.console
stop
