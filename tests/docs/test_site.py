"""Builds the manual's site, and reads what came out."""

import html
import importlib
import inspect
import pkgutil
import re
import subprocess
import sys
from pathlib import Path

import pytest

import warptypes as wt

ROOT = Path(__file__).parents[2]


@pytest.mark.slow
def test_the_site(tmp_path):
    """One test, so that parallel workers do not each build it."""
    for tool in ("material", "mkdocstrings_handlers.python", "hypothesis"):
        pytest.importorskip(tool)
    command = [sys.executable, "-m", "mkdocs", "build", "--strict", "--site-dir", tmp_path]
    built = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert built.returncode == 0, built.stderr

    api = "".join(page.read_text("utf-8") for page in tmp_path.glob("api/*.html"))
    anchors = set(re.findall(r' id="(warptypes\.[\w.]+)"', api))
    assert set(public_names()) <= anchors
    articles = "".join(re.findall(r"<article.*?</article>", api, re.S))
    assert not re.findall(r"(?<![\w`])_\w+", html.unescape(re.sub(r"<[^>]*>", " ", articles)))

    fetch = r"""(?:\bsrc=|<link [^>]*href=|url\(|@import )["']?(?:https?:)?//[^\s"')]*"""
    for file in [*tmp_path.rglob("*.html"), *tmp_path.rglob("*.css")]:
        assert not re.findall(fetch, file.read_text("utf-8")), file


def public_names():
    found = {module.name for module in pkgutil.iter_modules(wt.__path__) if module.name[0] != "_"}
    for module in (wt, *(importlib.import_module(f"warptypes.{n}") for n in found - {"mypy"})):
        for name in module.__all__:
            path, thing = f"{module.__name__}.{name}", getattr(module, name)
            yield path
            if inspect.isclass(thing) and thing.__module__.startswith("warptypes"):
                members = set(dir(thing)) - set(dir(Exception))
                yield from (f"{path}.{member}" for member in members if member[0] != "_")
