"""MkDocs hooks that add what is not under docs/: the README, linked files and the API reference.

The pages link to each other as files of the repository, so that they can be read there too.
"""

import posixpath
import re
from pathlib import Path

from mkdocs.structure.files import File, InclusionLevel

import warptypes as wt
from warptypes import course, routines, testing, wire

ROOT = Path(__file__).parents[2]
# Code comes first, so that `k[1, 32](x)` is not taken for a link.
CODE_OR_LINK = re.compile(r"```.*?```|`[^`\n]*`|\]\((?!\w+:|#)(?P<target>[^)#]+)", re.S)

# The pages of the API reference. A public name that none of them lists goes on "Functions".
API_PAGES = {
    "Kernels and launches": "kernel device Kernel Launch output like Resources gpu_available",
    **{scope: scope for scope in ("Warp", "Tile", "Group", "Block", "Grid")},
    "Values and lanes": "PerLane Uniform SingleLane LaneId WarpId Role",
    "Buffers": "Buffer PerLaneBuffer table",
    "Functions": "",
    "Element types": "Scalar Number Integer Float bool_ i8 i16 i32 i64 u8 u16 u32 u64 "
    "f16 bf16 f32 f64 f8e4m3 f8e5m2",
    "Checks and reports": "check simulate Report Totals AccessStats LineStats Fault compare "
    "Comparison trace Trace Figure prove Proof require assume",
    "Errors": "WarpError CompileError KernelFault LaunchError",
}

# The fields of these classes have no docstrings, as a page of the manual describes them.
DESCRIBED_IN = {
    "warptypes.Report": "costs.md#fields",
    "warptypes.Totals": "costs.md#fields",
    "warptypes.AccessStats": "costs.md#fields",
    "warptypes.LineStats": "costs.md#fields",
    "warptypes.Resources": "gpu.md#tuning",
    "warptypes.routines.Routine": "routines.md#the-registry",
    "warptypes.course.Exercise": "course.md#an-exercise-of-your-own",
    "warptypes.course.Verdict": "course.md#how-an-answer-is-judged",
}


def api_entry(name):
    link = DESCRIBED_IN.get(name)
    return f"::: {name}\n\n" + (
        f"[The manual](../{link}) describes the fields.\n\n" if link else ""
    )


def api_pages():
    """Each page's title, with the public names on it."""
    pages = {title: names.split() for title, names in API_PAGES.items()}
    listed = {name for names in pages.values() for name in names}
    pages["Functions"] = [name for name in wt.__all__ if name not in listed]
    pages = {title: [f"warptypes.{name}" for name in names] for title, names in pages.items()}
    for module in (testing, routines, wire, course):
        pages[module.__name__] = [f"{module.__name__}.{name}" for name in module.__all__]
    return pages


def api_uri(title):
    return f"api/{title.lower().replace(' ', '-').removeprefix('warptypes.')}.md"


def uri_of(path):
    """Where a file or folder of the repository goes in the site."""
    name = path.relative_to(ROOT).as_posix()
    if name == "README.md":
        return "index.md"
    return name.removeprefix("docs/") + ("" if path.suffix in (".md", ".svg", ".png") else ".md")


def markdown_of(path):
    """A page that is not Markdown lists its folder or shows its code."""
    if path.suffix == ".md":
        return path.read_text("utf-8")
    head = f"---\nsearch: {{exclude: true}}\n---\n# `{path.relative_to(ROOT).as_posix()}`\n\n"
    if path.is_dir():
        names = sorted(file.name for file in path.glob("*.py"))
        return head + "".join(f"- [`{name}`]({path.name}/{name})\n" for name in names)
    return f"{head}`````{path.suffix[1:]}\n{path.read_text('utf-8')}\n`````\n"


def relinked(path):
    """The page with its links changed to the site's, and the paths that they lead to."""
    targets = []

    def relink(match):
        if not match["target"]:
            return match[0]
        target = (path.parent / match["target"]).resolve()
        if not target.exists():
            return match[0]  # MkDocs reports it
        targets.append(target)
        return "](" + posixpath.relpath(uri_of(target), posixpath.dirname(uri_of(path)) or ".")

    text = markdown_of(path)
    is_code = path.is_file() and path.suffix != ".md"
    return (text if is_code else CODE_OR_LINK.sub(relink, text)), targets


def on_config(config):
    config.nav.insert(-1, {"API": [{title: api_uri(title)} for title in api_pages()]})


def on_files(files, config):
    for title, names in api_pages().items():
        content = f"# {title}\n\n" + "".join(map(api_entry, names))
        files.append(File.generated(config, api_uri(title), content=content))

    waiting, seen = [ROOT / "README.md", *ROOT.glob("docs/*.md")], set()
    while waiting:
        path = waiting.pop()
        if path in seen or not uri_of(path).endswith(".md"):
            continue
        seen.add(path)
        content, targets = relinked(path)
        waiting += targets
        if page := files.get_file_from_path(uri_of(path)):
            page.content_string = content
        else:
            inclusion = InclusionLevel.NOT_IN_NAV
            files.append(File.generated(config, uri_of(path), content=content, inclusion=inclusion))
    return files
