"""Checks what the compiler makes of users' pipelines.

Usage: check.py mistakes|cost COMPILER FLAGS...
"""

import os
import pathlib
import re
import subprocess
import sys

HERE = pathlib.Path(__file__).parent
MOST_NOTES = 8
BUDGET_SECONDS = 5


def mistakes(compiler):
    source = HERE / "mistakes.cc"
    wanted = re.findall(r"// Error: (.*)", source.read_text())
    output = subprocess.run([*compiler, "-fsyntax-only", source],
                            stderr=subprocess.PIPE, text=True, check=False).stderr
    errors = re.split(r"^(?=\S+ error: )", output, flags=re.MULTILINE)[1:]
    assert wanted and len(errors) == len(wanted), output
    for text, error in zip(wanted, errors):
        first_line = error.splitlines()[0]
        assert first_line.startswith(str(source)) and text in first_line, error
        assert error.count(" note: ") <= MOST_NOTES, error


def cpu_seconds(compiler, source):
    before = os.times()
    subprocess.run([*compiler, "-O2", "-c", "-o", os.devnull, source], check=True)
    after = os.times()
    seconds = sum(after[2:4]) - sum(before[2:4])
    print(f"{source.name}: {seconds:.2f} s")
    return seconds


def cost(compiler):
    # A slow machine is held to a proportion instead.
    actors_alone = cpu_seconds(compiler, HERE.parents[2] / "examples" / "accumulator.cc")
    assert cpu_seconds(compiler, HERE / "ten_stages.cc") < max(BUDGET_SECONDS, 3 * actors_alone)


{"mistakes": mistakes, "cost": cost}[sys.argv[1]](sys.argv[2:])
