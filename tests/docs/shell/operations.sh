#!/usr/bin/env bash
# docs/operations.md, on a cluster that has lost two nodes of three.

troupe up deploy/demo.yaml >nodes 2>nodes.log &
troupe wait --members 3
until grep -q 'is up' nodes; do sleep 0.05; done
awk '/:2551|:2552/ { print $3 }' nodes | xargs kill -KILL

export TROUPE_NODE=127.0.0.1:2553
until troupe members 2>&1 | grep 'troupe down' >/dev/null; do sleep 0.05; done
run docs/operations.md#without-a-majority-of-the-voters.console
troupe wait --members 1
