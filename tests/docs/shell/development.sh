#!/usr/bin/env bash
# docs/development.md.
# shellcheck source=tests/docs/shell/prelude.bash
source "$DOCS_WORK/shell/prelude.bash"

run docs/development.md#the-simulator.sh >trace.log 2>&1
grep -q 'PASSED  ] 1 test' trace.log
