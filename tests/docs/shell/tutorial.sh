#!/usr/bin/env bash
# The tutorial, with the daemon that the build made of the same files. package.sh builds it too.

run docs/tutorial.md#make-a-project.sh
move_ports
if declare -F build_project >/dev/null; then
  build_project
else
  mkdir build
  ln -s "$(command -v template_daemon)" build/bank
fi
run docs/tutorial.md#start-three-nodes.sh
run docs/tutorial.md#start-three-nodes.console
run docs/tutorial.md#use-it.console
run docs/tutorial.md#kill-a-node.console
run docs/tutorial.md#kill-a-node.2.console
run docs/tutorial.md#stop.sh

# The project's own README, on other data.
mv data kept
ln -s bank build/@name@
run node/template/README.md#name.2.sh
stop
rm -r data
mv kept data

# The samples of CMake are lines of the project's, which scripts/check-package builds both ways.
{ block docs/installing.md#from-cmake.cmake; block docs/installing.md#from-cmake.2.cmake; } |
  while read -r line; do grep -qF "$line" CMakeLists.txt; done
