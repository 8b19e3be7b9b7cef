"""The manual's pages, and the blocks and commands in them."""

import re
import shlex
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).resolve().parents[2]
_FILE_NAME = re.compile(r"`([\w-]+\.\w+)`:\Z")
_PROGRAMS = ("secgauge", ".venv/bin/secgauge")


@dataclass(frozen=True)
class Block:
    language: str
    text: str
    file_name: str | None
    """Given where the paragraph before the block ends with "`NAME.EXT`:"."""


@dataclass(frozen=True)
class Page:
    path: Path

    def __str__(self):
        return self.path.relative_to(ROOT).as_posix().removeprefix("docs/")

    @cached_property
    def tokens(self):
        return MarkdownIt("commonmark").enable("table").parse(self.path.read_text("utf-8"))

    def blocks(self, *languages):
        found = []
        for at, token in enumerate(self.tokens):
            if token.type in ("fence", "code_block") and token.info in (languages or [token.info]):
                named = _FILE_NAME.search(self.tokens[at - 2].content)
                found.append(Block(token.info, token.content, named and named[1]))
        return found

    def inline(self, kind):
        return [each for token in self.tokens for each in token.children or () if each.type == kind]

    def links(self):
        links = [each.attrs["href"] for each in self.inline("link_open")]
        return links + [each.attrs["src"] for each in self.inline("image")]

    def anchors(self):
        """As GitHub makes them from the headings."""
        titles = (
            self.tokens[at + 1].content
            for at, token in enumerate(self.tokens)
            if token.type == "heading_open"
        )
        return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


PAGES = [Page(path) for path in (ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md")))]
WRITTEN = [page for page in PAGES if page.path.parent.name != "reference"]


def pages_with(*languages):
    return [page for page in WRITTEN if page.blocks(*languages)]


def shell_lines(text):
    """Each line as its words, up to a `||` or `&`."""
    lines = (shlex.split(line, comments=True) for line in text.replace("\\\n", " ").splitlines())
    for words in filter(None, lines):
        yield words[: next((at for at, w in enumerate(words) if w in ("||", "&")), len(words))]


def without_redirection(words):
    """The command, and the file that `>` sends its output to."""
    return (words[:-2], words[-1]) if words[-2:-1] == [">"] else (words, None)


def is_ours(words):
    return words[0] in _PROGRAMS and len(words) > 1
