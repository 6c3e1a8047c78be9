#!/usr/bin/env bash
# docs/configuration.md and docs/security.md, on the files that they show.

block docs/configuration.md#configuration.yaml | tee node.yaml >base.yaml
echo 'node: {log_level: warning}' >production.yaml
run docs/configuration.md#configuration.console
run docs/configuration.md#layers.sh
troupe up node.yaml 2>nodes.log &
troupe wait --members 3
run docs/configuration.md#reload.console

# Every metric of a node is in the manual.
curl --silent --fail http://127.0.0.1:8551/metrics | awk '$2 == "TYPE" { print $3 }' >metrics
grep -q troupe_ready metrics
grep -o '[a-z_{,}]*_[a-z_{,}]*' "$DOCS_ROOT/docs/observability.md" |
  while read -r braces; do eval "printf '%s\n' $braces"; done >documented
expect 1 '^$' 'grep -vxFf documented metrics'
stop

rm -r data
block docs/security.md#security-and-limits.yaml >shop.yaml
run docs/security.md#security-and-limits.sh
stop
