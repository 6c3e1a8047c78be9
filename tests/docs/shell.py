"""Runs a script of shell/, with the pages' blocks, in a folder that looks like a checkout."""
import contextlib
import os
import pathlib
import random
import re
import shlex
import signal
import socket
import subprocess
from collections.abc import Iterator

from manual import HERE, ROOT, Block, addresses_in


@contextlib.contextmanager
def free_ports() -> Iterator[int]:
    """Gives N, where the twenty ports from 10 N are ours. Other tests use lower ones."""
    for tens in random.sample(range(2000, 2400, 2), 200):
        with socket.socket(socket.AF_UNIX) as claim:
            try:
                claim.bind(f"\0troupe-docs-ports-{tens}")
                for port in range(tens * 10, tens * 10 + 20):
                    socket.create_server(("127.0.0.1", port)).close()
            except OSError:
                continue
            yield tens
            return
    raise RuntimeError("no ports are free")


def move_ports(text: str, tens: int) -> str:
    """255N and 855N become free ports, also where N is a shell variable."""
    return re.sub(r"\b([28])55(?=\d\b|\$)", lambda port: str(tens + (port[1] == "8")), text)


def pattern_for(output: str) -> str:
    """An extended regular expression for what a page shows a command to print."""
    pattern = ""
    for piece in re.split(r"(\.\.\.\n?|\d{4}-[\d-]+T[\d:.]+Z|\d{4,}| +)", output.strip()):
        if piece.startswith("..."):
            pattern = pattern.removesuffix("\n") + ".*"
        elif re.match(r"\d{4}-", piece):
            pattern += "[0-9-]+T[0-9:.]+Z"
        elif re.match(r"\d{4}", piece):
            pattern += "[0-9]+"
        elif piece.startswith(" "):
            pattern += " +"
        else:
            pattern += re.sub(r"[][\\.^$*+?(){}|]", r"\\\g<0>", piece)
    return f"^{pattern}$"


def as_bash(block: Block) -> str:
    """A script whose commands stand on the same lines as in the page."""
    script = "\n" * (block.line - 1)
    if block.language == "sh":
        return script + block.text
    before, *steps = re.split(r"^\$ ", block.text, flags=re.MULTILINE)
    if before:
        raise ValueError(f"{block.place}: a console block starts with '$ '")
    for step in steps:
        command, _, output = step.partition("\n")
        changes_the_shell = re.fullmatch(r"(export )?\w+=\S+|.*&", command)
        if not changes_the_shell:
            status = re.search(r"# Exits with (\d+)", command)
            pattern = shlex.quote(pattern_for(output)).replace("\n", "'$'\\n''")
            command = f"expect {status[1] if status else 0} {pattern} {shlex.quote(command)}"
        script += command + "\n" * step.count("\n")
    return script


def run_script(name: str, blocks: dict[str, Block], programs: pathlib.Path,
               work: pathlib.Path) -> Iterator[str]:
    checkout = work / "checkout"
    (checkout / "build/release").mkdir(parents=True)
    (checkout / "build/release/bin").symlink_to(programs)
    with free_ports() as tens:
        def write(path: pathlib.Path, text: str) -> None:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(move_ports(text, tens), encoding="utf-8")

        for file in [ROOT / "deploy/demo.yaml", *ROOT.glob("examples/**/*.yaml")]:
            write(checkout / file.relative_to(ROOT), file.read_text(encoding="utf-8"))
        for address, block in blocks.items():
            is_shell = block.language in ("sh", "console")
            write(work / "blocks" / address, as_bash(block) if is_shell else block.text)
        for file in HERE.glob("shell/*"):
            write(work / "shell" / file.name, file.read_text(encoding="utf-8"))

        environment = {key: value for key, value in os.environ.items()
                       if not key.startswith(("TROUPE_", "PG"))}
        environment |= {"PATH": f"{programs}:{os.environ['PATH']}", "no_proxy": "*",
                        "TROUPE_NODE": f"127.0.0.1:{tens}1", "DOCS_WORK": str(work),
                        "DOCS_ROOT": str(ROOT), "DOCS_PORTS": str(tens)}
        command = ["bash", "-c", 'source "$0"; source "$1"',
                   f"{work}/shell/prelude.bash", f"{work}/shell/{name}.sh"]
        with subprocess.Popen(command, cwd=checkout, env=environment, stdin=subprocess.DEVNULL,
                              start_new_session=True) as bash:
            try:
                status = bash.wait(timeout=280)
            finally:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(bash.pid, signal.SIGKILL)
    if status != 0:
        yield f"tests/docs/shell/{name}.sh has failed"
        return
    reached = set((work / "reached").read_text(encoding="utf-8").split())
    for address in sorted(addresses_in(HERE / "shell" / f"{name}.sh") - reached):
        yield f"tests/docs/shell/{name}.sh never reached {address}"
