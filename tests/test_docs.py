"""The manual's code runs, its links lead somewhere, and its reference is complete."""

import doctest
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import typer

import robustmf
from robustmf.cli import app

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def blocks(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda p: p.name)
def test_the_code_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    code = "\n".join(blocks(page))
    if "Client(" in code:  # A cluster would outlive the page and take over later tests.
        subprocess.run([sys.executable, "-c", code], check=True)
    else:
        exec(compile(code, page.name, "exec"), {"__name__": "__main__"})


@pytest.mark.parametrize("page", PAGES, ids=lambda p: p.name)
def test_links_lead_to_files_and_headings(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            titles = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles]


def named(name, text):
    """Whether the whole name is there: "SPCP" does not name "PCP", nor "--fill-only" "--fill"."""
    return re.search(rf"(?<![\w-]){re.escape(name)}(?![\w-])", text)


def test_the_references_name_every_public_name_and_option():
    api, cli = ((ROOT / "docs" / name).read_text("utf-8") for name in ("api.md", "cli.md"))
    assert [name for name in robustmf.__all__ if not named(name, api)] == []
    commands = typer.main.get_command(app).commands.values()
    options = {p.opts[0] for c in commands for p in c.params if p.opts[0].startswith("--")}
    assert options
    assert [o for o in options if not named(o, cli) and not named(f"--no-{o[2:]}", cli)] == []


def public_objects():
    found = {name: getattr(robustmf, name) for name in robustmf.__all__}
    found |= vars(robustmf.datasets)
    return {name: value for name, value in found.items() if callable(value)}


PUBLIC = public_objects()


@pytest.mark.parametrize("name", [name for name in PUBLIC if ">>>" in (PUBLIC[name].__doc__ or "")])
def test_the_examples_in_help_give_what_they_show(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    scope = {"robustmf": robustmf, "np": np, name: PUBLIC[name]}
    examples = doctest.DocTestParser().get_doctest(PUBLIC[name].__doc__, scope, name, None, 0)
    assert doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(examples).failed == 0
