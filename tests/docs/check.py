"""Checks the manual, as docs/development.md describes.

Usage: check.py pages PROGRAMS          links, inline code, YAML, protos, and unchecked blocks
       check.py shell PROGRAMS NAME     shell/NAME.sh
       check.py cpp NAME COMPILER...    cpp/NAME.cc
PROGRAMS is the folder that holds `troupe`.
"""
import os
import pathlib
import subprocess
import sys
import tempfile
from collections.abc import Iterator

import pages
import shell
from manual import HERE, ROOT, Block, read_blocks, read_pages

# What the pages' YAML takes from the environment.
VARIABLES = {"SEEDS": "127.0.0.1:2551", "DB_PASSWORD": "secret", "COLLECTOR_TOKEN": "secret"}


def failure_of(*command: str | pathlib.Path) -> str:
    """Empty if the command succeeds."""
    run = subprocess.run(command, capture_output=True, text=True, env=os.environ | VARIABLES)
    return f"{run.stderr}(exit status {run.returncode})" if run.returncode else ""


def check_pages(programs: pathlib.Path, work: pathlib.Path) -> Iterator[str]:
    manual = read_pages()
    yield from pages.unchecked_blocks(manual)
    yield from pages.broken_links(manual)
    yield from pages.unknown_names(manual)
    yield from pages.unknown_commands(manual, programs)

    subprocess.run([programs / "troupe", "certs", work / "tls"], capture_output=True, check=True)
    (work / "name.yaml").write_text("name: docs")
    for block in read_blocks().values():
        file = work / f"block.{block.language}"
        text = "\n" * (block.line - 1) + block.text
        failure = ""
        if block.language == "yaml":
            file.write_text(text, encoding="utf-8")
            daemon = "example_bank" if "type: bank." in text else "troupe"
            failure = failure_of(programs / daemon, "check", work / "name.yaml", file)
        elif block.language == "proto":
            syntax = "" if "syntax =" in text else 'syntax = "proto3";'
            file.write_text(syntax + text, encoding="utf-8")
            failure = failure_of("protoc", f"-I{work}", f"-I{ROOT}/proto", f"-o{work}/out", file)
        elif block.language in ("sh", "console"):  # Even those that are not run must parse.
            file.write_text(shell.as_bash(block), encoding="utf-8")
            failure = failure_of("bash", "-n", file)
        if failure:
            yield failure.replace(f"{work}/", "").replace(file.name, block.page)


def compile_cpp(name: str, compiler: list[str], blocks: dict[str, Block],
                work: pathlib.Path) -> Iterator[str]:
    for address, block in blocks.items():
        if block.language == "cpp":
            (work / address).parent.mkdir(parents=True, exist_ok=True)
            (work / address).write_text(f'#line {block.line} "{block.page}"\n{block.text}', "utf-8")
    # A sample may declare what it does not define, and name what it does not use.
    warnings = ["-Wall", "-Werror", "-Wno-undefined-internal", "-Wno-unused-variable",
                "-Wno-unused-but-set-variable", "-Wno-unused-local-typedef"]
    if failure := failure_of(*compiler, "-fsyntax-only", *warnings, f"-I{work}",
                             HERE / "cpp" / f"{name}.cc"):
        yield failure


def main() -> int:
    with tempfile.TemporaryDirectory(prefix="troupe-docs-") as folder:
        work = pathlib.Path(folder)
        match sys.argv[1:]:
            case ["pages", programs]:
                problems = check_pages(pathlib.Path(programs).resolve(), work)
            case ["shell", programs, name]:
                problems = shell.run_script(name, read_blocks(), pathlib.Path(programs).resolve(),
                                            work)
            case ["cpp", name, *compiler]:
                problems = compile_cpp(name, compiler, read_blocks(), work)
            case _:
                problems = iter([str(__doc__)])
        report = "\n".join(problems)
    print(report)
    return 1 if report else 0


if __name__ == "__main__":
    sys.exit(main())
