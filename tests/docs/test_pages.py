"""What can be checked without running an example: links, and the names that the pages use."""

import contextlib
import re
import subprocess
from urllib.parse import unquote, urlsplit

import pytest
from cyclopts import MissingArgumentError

from secgauge.cli.app import build_app
from secgauge.schemas.pipeline import FIELDS, STAGE_SETTINGS
from tests.docs.pages import PAGES, ROOT, WRITTEN, Page, is_ours, shell_lines, without_redirection

_FIELD = re.compile(rf"(?<![\w./-])(?:{'|'.join(STAGE_SETTINGS)})\.(?!py\b)[a-z_]+")
_OTHER_PROGRAMS_FLAGS = {"--log_samples"}


@pytest.fixture(scope="module")
def app():
    return build_app()


@pytest.mark.parametrize("page", PAGES, ids=str)
def test_links_and_their_anchors_resolve(page):
    broken = []
    for link in map(urlsplit, page.links()):
        if not link.scheme:
            target = page.path.parent / unquote(link.path) if link.path else page.path
            if not target.is_file() or (link.fragment and link.fragment not in _anchors(target)):
                broken.append(link.geturl())
    assert not broken


def _anchors(path):
    return {page.path: page for page in PAGES}[path.resolve()].anchors()


def test_the_readme_links_to_every_page():
    readme = Page(ROOT / "README.md")
    linked = {ROOT / urlsplit(link).path for link in readme.links()}
    assert [str(page) for page in PAGES if page.path not in {*linked, readme.path}] == []


@pytest.mark.parametrize("page", WRITTEN, ids=str)
def test_every_block_is_fenced_and_names_its_language(page):
    """The language is how the tests find what to run."""
    known = {"sh", "sql", "python", "pycon", "yaml", "json", "csv", "toml", "html", "text"}
    assert [block.text for block in page.blocks() if block.language not in known] == []


@pytest.mark.parametrize("page", WRITTEN, ids=str)
def test_commands_parse(page, app):
    """One in a sentence may be partial. One in a block is whole."""
    for block in page.blocks("sh"):
        for words in filter(is_ours, shell_lines(block.text)):
            command, _ = without_redirection(words[1:])
            app.parse_args(command, exit_on_error=False, print_error=False)
    for code in page.inline("code_inline"):
        if code.content.startswith("secgauge "):
            words = next(shell_lines(re.sub(r"( --\S+)? \.\.\.", "", code.content)))
            with contextlib.suppress(MissingArgumentError):
                app.parse_args(words[1:], exit_on_error=False, print_error=False)


@pytest.mark.parametrize("page", WRITTEN, ids=str)
def test_the_flags_and_pipeline_fields_that_are_named_exist(page):
    commands = (ROOT / "docs/reference/commands.md").read_text("utf-8")
    flags = {*re.findall(r"--[\w-]+", commands), "--help", *_OTHER_PROGRAMS_FLAGS}
    codes = [code.content for code in page.inline("code_inline")]
    assert {code.split()[0] for code in codes if code.startswith("--")} - flags == set()
    assert set(_FIELD.findall(page.path.read_text("utf-8"))) - set(FIELDS) == set()


def test_bash_accepts_the_completion_script(cli):
    script = cli("completion", "bash").out
    assert "--base-url" in script
    subprocess.run(["bash", "-n"], input=script, text=True, check=True)
