"""Reads the project's Markdown pages."""
import collections
import dataclasses
import pathlib
import re

import markdown_it

HERE = pathlib.Path(__file__).resolve().parent
ROOT = HERE.parent.parent


@dataclasses.dataclass
class Block:
    page: str
    line: int  # Of its first line of code.
    language: str
    text: str

    @property
    def place(self) -> str:
        return f"{self.page}:{self.line}"


@dataclasses.dataclass
class Page:
    anchors: set[str] = dataclasses.field(default_factory=set)
    # By address, as in "docs/actors.md#supervision.cpp".
    blocks: dict[str, Block] = dataclasses.field(default_factory=dict)
    # Each with the first line of its paragraph or row.
    links: list[tuple[int, str]] = dataclasses.field(default_factory=list)
    inline_code: list[tuple[int, str]] = dataclasses.field(default_factory=list)


def project_files() -> list[str]:
    """Paths from the root, without what a run leaves, build folders and `troupe new`'s projects."""
    tops = [top for top in ROOT.iterdir()
            if top.name not in ("build", "data", ".git", ".cache")
            and not (top / "CMakeCache.txt").exists() and not (top / "CMakePresets.json").exists()]
    paths = tops + [path for top in tops for path in top.rglob("*")]
    return sorted(str(path.relative_to(ROOT)) for path in paths if path.is_file())


def read_page(name: str) -> Page:
    page = Page()
    anchor = ""
    line = 0
    seen: collections.Counter[tuple[str, str]] = collections.Counter()
    parser = markdown_it.MarkdownIt().enable("table")
    tokens = parser.parse((ROOT / name).read_text(encoding="utf-8"))
    for token, following in zip(tokens, tokens[1:] + tokens[:1]):
        line = token.map[0] + 1 if token.map else line
        if token.type == "heading_open":
            anchor = re.sub(r"[^\w -]", "", following.content.lower()).replace(" ", "-")
            page.anchors.add(anchor)
        elif token.type in ("fence", "code_block"):
            language = token.info.strip() or "text"
            seen[anchor, language] += 1
            number = f".{seen[anchor, language]}" if seen[anchor, language] > 1 else ""
            block = Block(name, line + 1, language, token.content)
            page.blocks[f"{name}#{anchor}{number}.{language}"] = block
        for child in token.children or []:
            if child.type in ("link_open", "image"):
                page.links.append((line, str(child.attrs.get("href", child.attrs.get("src")))))
            elif child.type == "code_inline":
                page.inline_code.append((line, child.content))
    return page


def read_pages() -> dict[str, Page]:
    return {name: read_page(name) for name in project_files() if name.endswith(".md")}


def read_blocks() -> dict[str, Block]:
    return {address: block for page in read_pages().values()
            for address, block in page.blocks.items()}


def addresses_in(path: pathlib.Path) -> set[str]:
    """The blocks that a file of this folder includes, runs or lists."""
    return set(re.findall(r'(?:^|#include "|\brun |\bblock )([\w/.-]+\.md#[\w.-]+)',
                          path.read_text(encoding="utf-8"), re.MULTILINE))
