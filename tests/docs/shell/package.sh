#!/usr/bin/env bash
# The whole tutorial, builds included. scripts/check-package runs it with the package's files.

build_project() {
  run docs/tutorial.md#build-it.sh
  run node/template/README.md#name.sh
}
# shellcheck source=/dev/null
source "$DOCS_WORK/shell/tutorial.sh"

block docs/tutorial.md#add-a-command.proto >>bank.proto
block docs/tutorial.md#add-a-command.cpp | sed -i -e '/using Accepts/{r /dev/stdin' -e 'd}' account.h
run docs/tutorial.md#add-a-command.console
