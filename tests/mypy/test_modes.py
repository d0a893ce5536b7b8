"""The plugin never goes quiet: warm, in the daemon, in parallel, or on a mypy that has changed."""

import pytest
from corpus import marks
from support import checkers

mypy_version = pytest.importorskip("mypy.version").__version__

HELPERS = """\
import warptypes as wt
from settings import VARIES

@wt.device
def step(warp: wt.Warp, v: wt.Uniform[wt.i32]) -> wt.PerLane[wt.i32]:
    return warp.lane if VARIES else v
"""
KERNELS = """\
import warptypes as wt
from helpers import step

@wt.kernel
def k(warp: wt.Warp, x: wt.Buffer[wt.i32]) -> None:
    best = x[0]
    best = x[warp.lane]
    if best > 0:
        warp.sync()  # expect: warp-divergent
    if step(warp, x[0]) > 0:
        warp.sync()

def launch() -> None:
    k[1, 32](3)  # expect: launch
"""
EXPECTED = set(marks(KERNELS).items())
# With this helper, the second branch splits the lanes too.
VARYING_HELPERS = HELPERS.replace("if VARIES", "if not VARIES")
MORE = EXPECTED | {(11, "warp-divergent")}


@pytest.fixture
def project(tmp_path):
    (tmp_path / "helpers.py").write_text(HELPERS)
    (tmp_path / "settings.py").write_text("VARIES = False\n")
    (tmp_path / "moded.py").write_text(KERNELS)
    return tmp_path


def errors(project, *args, tool="mypy"):
    return checkers.errors_in(checkers.run(project, *args, "moded.py", tool=tool), "moded.py")


def test_the_cache_sees_a_change_to_a_body_or_a_constant(project):
    sound = "LANES = 8\n" + KERNELS.replace("best > 0", "warp.tile(LANES).width > 0")
    (project / "moded.py").write_text(sound)
    assert errors(project) == {(15, "launch")}
    (project / "settings.py").write_text("VARIES = True\n")
    assert errors(project) == {(15, "launch"), (12, "warp-divergent")}
    (project / "helpers.py").write_text(VARYING_HELPERS)
    assert errors(project) == {(15, "launch")}
    (project / "moded.py").write_text(sound.replace("= 8", "= 12"))
    assert errors(project) == {(15, "launch"), (9, "warp-range")}


def test_a_project_that_has_moved_reads_its_own_files(project, tmp_path_factory):
    assert errors(project) == EXPECTED
    moved = project.rename(tmp_path_factory.mktemp("moved") / "project")
    (moved / "moded.py").write_text(
        KERNELS.replace("> 0:\n        warp.sync()\n", "> warp.lane:\n        warp.sync()\n")
    )
    assert errors(moved) == MORE


def test_an_editors_buffer_counts_and_not_the_file(project):
    (project / "buffer.py").write_text("\n" + KERNELS)
    (project / "other.py").write_text(VARYING_HELPERS)
    shadows = "--shadow-file moded.py buffer.py --shadow-file helpers.py other.py".split()
    assert errors(project, *shadows) == {(line + 1, code) for line, code in MORE}


def test_text_that_is_in_no_file(project):
    assert checkers.errors_in(checkers.run(project, "-c", KERNELS), "<string>") == EXPECTED


@pytest.mark.skipif(mypy_version.startswith("1."), reason="parallel checking came with mypy 2")
def test_with_parallel_workers(project):
    (project / "moded.py").write_text(KERNELS + "# not the file that is in the cache\n")
    assert errors(project, "-n", "2") == EXPECTED


OTHER_FORMS = """\
import warptypes as wt
from helpers import step

def make() -> None:
    @wt.kernel
    def nested(warp: wt.Warp, n: wt.Uniform[wt.i32]) -> None:
        if step(warp, n) > 0:
            warp.sync()  # expect: warp-divergent

def undecorated(warp: wt.Warp, n: wt.Uniform[wt.i32]) -> None:
    if step(warp, n) > 0:
        warp.sync()  # expect: warp-divergent

by_a_call = wt.kernel(undecorated)
"""


def test_under_the_daemon(project):
    def check():
        command = "run", "--timeout", "120", "--", "moded.py", "forms.py"
        messages = checkers.run(project, *command, tool="mypy.dmypy")
        return [checkers.errors_in(messages, name) for name in ("moded.py", "forms.py")]

    (project / "forms.py").write_text(OTHER_FORMS)
    sound, split = [EXPECTED, set()], [MORE, set(marks(OTHER_FORMS).items())]
    try:
        assert check() == sound
        (project / "helpers.py").write_text(VARYING_HELPERS)
        assert check() == split
        (project / "settings.py").write_text("VARIES = 1\n")  # of another type, too
        assert check() == sound
        (project / "helpers.py").write_text(HELPERS)
        assert check() == split
        (project / "moded.py").write_text(KERNELS.replace("best > 0", "x.size > 0"))
        assert check()[0] == MORE - {(9, "warp-divergent")}
    finally:
        checkers.run(project, "stop", tool="mypy.dmypy")


def run_broken(project, breakage):
    """mypy with a plugin that has been tampered with."""
    checkers.configure(project)
    (project / "moded.py").rename(project / "tampered.py")  # keeps the outcome from the others
    script = f"import mypy.main\n{breakage}\nmypy.main.main(args=['tampered.py'])"
    return checkers.python(project, "-c", script)


@pytest.mark.parametrize(
    ("breakage", "message"),
    [
        ("import mypy.version; mypy.version.__version__ = '1.9.0'", "needs mypy 1.18 or later"),
        ("import mypy.server.subexpr as s; del s.get_subexpressions", "has changed"),
        ("import warptypes.mypy._internals as i; i._NEEDED[i.Errors] += ' gone'", "Errors.gone"),
    ],
)
def test_a_mypy_that_does_not_fit_is_named(project, breakage, message):
    done = run_broken(project, breakage)
    assert done.returncode == 2
    assert "the warptypes plugin cannot run" in done.stderr and message in done.stderr
    assert "Traceback" not in done.stderr


def test_a_fault_of_the_plugin_is_a_note(project):
    done = run_broken(project, "import warptypes.mypy._module as m; m.check = None")
    assert (5, "warp-unchecked") in {(m.line, m.code) for m in checkers.parse(done.stdout)}
