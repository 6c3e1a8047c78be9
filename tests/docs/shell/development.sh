#!/usr/bin/env bash
# docs/development.md.

run docs/development.md#the-simulator.sh >trace.log 2>&1
grep -q 'PASSED  ] 1 test' trace.log
