"""Runs the Python blocks of each page, top to bottom, and checks the output shown after them.

A block that starts with `# raises: CODE` must raise that error, and one that starts with
`# needs a GPU` runs only on one. In a `text` block that follows, `...` matches anything. A page
that imports torch needs it.
"""

import linecache
import re
from pathlib import Path

import pytest

import warptypes as wt
from warptypes._core.errors import Code

ROOT = Path(__file__).parents[2]
PAGES = [
    ROOT / "README.md",
    *sorted(ROOT.glob("docs/*.md")),
    *sorted(ROOT.glob("examples/**/*.md")),
]
BLOCKS = re.compile(r"^```python\n(.*?)^```\n(?:\s*^```text\n(.*?)^```\n)?", re.M | re.S)


def without_line_numbers(text):
    text = re.sub(r"(?<=\.py:)\d+|(?<=\bline )\d+|^ *\d+(?= +\|)", "", text, flags=re.M)
    return re.sub(r"[ \t]+", " ", text)


def run_block(code, names):
    """Gives the text of the error that the block is meant to raise."""
    linecache.cache["kernels.py"] = len(code), None, code.splitlines(keepends=True), "kernels.py"
    program = compile(code, "kernels.py", "exec")
    expected = re.match(r"# raises: ([\w-]+)", code)
    if not expected:
        exec(program, names)
        return ""
    with pytest.raises(wt.WarpError) as caught:
        exec(program, names)
    assert caught.value.code == expected[1], str(caught.value)
    return f"{type(caught.value).__name__}: {caught.value}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_blocks(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "kernels"}
    if "\nimport torch\n" in page.read_text("utf-8"):
        pytest.importorskip("torch")
    for code, shown in BLOCKS.findall(page.read_text("utf-8")):
        if code.startswith("# needs a GPU") and not wt.gpu_available():
            compile(code, str(page), "exec")
            continue
        error = run_block(code, names)
        output = without_line_numbers(capsys.readouterr().out + error)
        for line in without_line_numbers(shown).splitlines():
            pattern = ".*".join(re.escape(part.strip()) for part in line.split("..."))
            assert re.search(pattern, output, re.S), f"{line!r} is not in:\n{output}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text("utf-8"), flags=re.S)
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]


def test_the_readme_and_the_site_list_every_page():
    pages = {page.name for page in ROOT.glob("docs/*.md")}
    readme, site = ((ROOT / name).read_text("utf-8") for name in ("README.md", "mkdocs.yml"))
    assert set(re.findall(r"^\| \[.*?\]\(docs/([\w-]+\.md)\)", readme, re.M)) == pages
    assert set(re.findall(r"^ +- ([\w-]+\.md)$", site, re.M)) == pages


def test_every_error_code_is_documented():
    source = "".join(path.read_text("utf-8") for path in Path(wt.__file__).parent.rglob("*.py"))
    codes = {Code[name] for name in re.findall(r"\bCode\.([A-Z_]+)", source)}
    documented = re.findall(r"^### `(.*)`", (ROOT / "docs/errors.md").read_text("utf-8"), re.M)
    assert codes | {Code.UNCHECKED, "wire"} == set(documented)
