"""Checks what the pages say outside their blocks, and that no block goes unchecked."""
import functools
import os
import pathlib
import re
import subprocess
from collections.abc import Iterator

from manual import HERE, ROOT, Page, addresses_in, project_files

# Every block in one of these is checked, with no entry in this folder.
SELF_CONTAINED = ("yaml", "proto")


def unchecked_blocks(pages: dict[str, Page]) -> Iterator[str]:
    blocks = {address: block for page in pages.values() for address, block in page.blocks.items()}
    checked: set[str] = set()
    for path in [*HERE.glob("cpp/*"), *HERE.glob("shell/*"), HERE / "not_run.txt"]:
        addresses = addresses_in(path)
        checked |= addresses
        for address in sorted(addresses - blocks.keys()):
            yield f"{path.relative_to(ROOT)}: there is no block {address}"
    for address, block in blocks.items():
        if address not in checked and block.language not in SELF_CONTAINED:
            yield f"{block.place}: nothing checks {address}; see docs/development.md#the-manual"


def broken_links(pages: dict[str, Page]) -> Iterator[str]:
    linked = set()
    for name, page in pages.items():
        for line, link in page.links:
            if "://" in link:
                continue
            file, _, anchor = link.partition("#")
            target = os.path.normpath(os.path.join(os.path.dirname(name), file)) if file else name
            if name == "README.md":
                linked.add(target)
            if not (ROOT / target).exists():
                yield f"{name}:{line}: there is no file {target}"
            elif anchor and anchor not in pages.get(target, Page()).anchors:
                yield f"{name}:{line}: {target} has no heading #{anchor}"
    for name in pages.keys() - linked:
        if name.startswith("docs/"):
            yield f"README.md: no link leads to {name}"


def unknown_names(pages: dict[str, Page]) -> Iterator[str]:
    """Identifiers and files in inline code must exist, so that a rename reaches the manual."""
    files = project_files()
    words = {word for file in files if not file.endswith((".md", ".png"))
             for word in re.findall(r"\w+", file + " " + (ROOT / file).read_text("latin-1"))}
    words |= set((HERE / "foreign_names.txt").read_text(encoding="utf-8").split())
    for name, page in pages.items():
        rows = (ROOT / name).read_text(encoding="utf-8").splitlines()
        for line, code in page.inline_code:
            if name == "docs/akka.md" and f"`{code}`" in "".join(rows[line - 1].split("|")[1:2]):
                continue  # The first column has Akka's names.
            for word in re.findall(r"\b(?:[A-Zk][a-z]*[A-Z][a-z]\w*|\w+_\w*[^\W_])\b", code):
                if word not in words:
                    yield f"{name}:{line}: the source has no {word}"
            if re.fullmatch(r"\w[\w/]*/[\w.-]+\.(h|cc|proto|yaml|md)", code) and not any(
                    file.endswith(code) for file in files):
                yield f"{name}:{line}: there is no file {code}"


def unknown_commands(pages: dict[str, Page], programs: pathlib.Path) -> Iterator[str]:
    """A `troupe COMMAND --option` in inline code must be known to --help."""
    @functools.cache
    def help_words(*command: str) -> list[str]:
        run = subprocess.run([programs / "troupe", *command, "--help"], capture_output=True)
        return re.findall(r"(?:^  |(?=--))([\w-]+)", run.stdout.decode(), re.MULTILINE)

    for name, page in pages.items():
        for line, code in page.inline_code:
            if not (command := re.match(r"troupe ([a-z][\w-]*)", code)):
                continue
            if command[1] not in help_words():
                yield f"{name}:{line}: there is no command {command[0]}"
            for option in re.findall(r"--[\w-]+", code):
                if option not in help_words(command[1]):
                    yield f"{name}:{line}: {command[0]} has no option {option}"
