"""Checks what the compiler makes of users' actors.

Usage: check.py mistakes|cost COMPILER FLAGS...
"""

import os
import pathlib
import re
import subprocess
import sys
import tempfile

HERE = pathlib.Path(__file__).parent
BUDGET_SECONDS = 4
BUDGET_MEGABYTES = 500


def mistakes(compiler):
    source = HERE / "mistakes.cc"
    wanted = re.findall(r"// Error: (.*)", source.read_text())
    output = subprocess.run([*compiler, "-fsyntax-only", "-Werror=dangling", source],
                            stderr=subprocess.PIPE, text=True, check=False).stderr
    errors = [line for line in output.splitlines() if " error: " in line]
    assert wanted and len(errors) == len(wanted), output
    for text in wanted:
        assert sum(text in error for error in errors) == wanted.count(text), f"{text}:\n{output}"


def actor_with(count):
    """An actor with that many message types, half of them awaited, and a caller."""
    numbers = range(count)
    lines = ['#include <string>', '#include "troupe/core/system.h"']
    lines += [f"struct M{n} {{ int number; std::string text; }};" for n in numbers]
    lines += ["class Big : public troupe::Actor { public:",
              f"using Accepts = troupe::Messages<{', '.join(f'M{n}' for n in numbers)}>;"]
    lines += [f"troupe::Task<int> On(const M{n}& m) {{ co_await Sleep({{}}); co_return m.number; }}"
              if n % 2 else f"int On(const M{n}& m) {{ return m.number; }}" for n in numbers]
    lines += ["};", "void Use(troupe::ActorSystem& system) { auto big = system.Spawn<Big>();"]
    lines += [f"big.Tell(M{n}{{}}); big.Ask(M{n}{{}}).Wait().IgnoreError();" for n in numbers]
    return "\n".join([*lines, "}"])


def measure(compiler, count):
    """CPU seconds, which a loaded machine changes little, and peak megabytes."""
    with tempfile.NamedTemporaryFile("w", suffix=".cc") as source:
        source.write(actor_with(count))
        source.flush()
        child = subprocess.Popen([*compiler, "-O2", "-c", "-o", os.devnull, source.name])
        _, status, usage = os.wait4(child.pid, 0)
    assert status == 0
    seconds, megabytes = usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024
    print(f"{count} message types: {seconds:.2f} s, {megabytes:.0f} MB")
    return seconds, megabytes


def cost(compiler):
    small, medium, large = (measure(compiler, count) for count in (8, 16, 32))
    # A slow machine is held to the same proportion instead.
    assert large[0] < max(BUDGET_SECONDS, 2.5 * small[0])
    assert large[1] < min(BUDGET_MEGABYTES, 2 * medium[1], 4 * small[1])


{"mistakes": mistakes, "cost": cost}[sys.argv[1]](sys.argv[2:])
