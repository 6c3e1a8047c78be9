"""Checks what the compiler makes of users' actors and pipelines.

Usage: compile_check.py CHECK COMPILER FLAGS...

A cost is CPU time, which load changes little. It passes within its budget or,
on a slow machine, within a proportion of a simpler file's.
"""

import os
import pathlib
import re
import subprocess
import sys
import tempfile

ROOT = pathlib.Path(__file__).parents[2]
ACTOR_SECONDS = 4
ACTOR_MEGABYTES = 500
STREAM_SECONDS = 5
STREAM_NOTES = 8


def marked_errors(compiler, source):
    """Requires one error for each `// Error: TEXT`. Gives them, each with its notes."""
    wanted = re.findall(r"// Error: (.*)", source.read_text())
    output = subprocess.run([*compiler, "-fsyntax-only", "-Werror=dangling", source],
                            stderr=subprocess.PIPE, text=True, check=False).stderr
    errors = re.split(r"^(?=\S+ error: )", output, flags=re.MULTILINE)[1:]
    assert wanted and len(errors) == len(wanted), output
    for text in wanted:
        found = sum(text in error.splitlines()[0] for error in errors)
        assert found == wanted.count(text), f"{text}:\n{output}"
    return errors


def cost(compiler, source):
    """CPU seconds and peak megabytes."""
    child = subprocess.Popen([*compiler, "-O2", "-c", "-o", os.devnull, source])
    _, status, usage = os.wait4(child.pid, 0)
    assert status == 0
    seconds, megabytes = usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024
    print(f"{source.name}: {seconds:.2f} s, {megabytes:.0f} MB")
    return seconds, megabytes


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


def actor_mistakes(compiler):
    marked_errors(compiler, ROOT / "tests/core/compile/mistakes.cc")


def actor_cost(compiler):
    costs = []
    with tempfile.TemporaryDirectory() as folder:
        for count in 8, 16, 32:
            source = pathlib.Path(folder, f"{count}_message_types.cc")
            source.write_text(actor_with(count))
            costs.append(cost(compiler, source))
    small, medium, large = costs
    assert large[0] < max(ACTOR_SECONDS, 2.5 * small[0])
    assert large[1] < min(ACTOR_MEGABYTES, 2 * medium[1], 4 * small[1])


def stream_mistakes(compiler):
    source = ROOT / "tests/streams/compile/mistakes.cc"
    for error in marked_errors(compiler, source):
        assert error.startswith(str(source)), error
        assert error.count(" note: ") <= STREAM_NOTES, error


def stream_cost(compiler):
    actors_alone, _ = cost(compiler, ROOT / "examples/accumulator.cc")
    ten_stages, _ = cost(compiler, ROOT / "tests/streams/compile/ten_stages.cc")
    assert ten_stages < max(STREAM_SECONDS, 3 * actors_alone)


CHECKS = actor_mistakes, actor_cost, stream_mistakes, stream_cost
{check.__name__: check for check in CHECKS}[sys.argv[1]](sys.argv[2:])
