"""The plugin and the compiler judge the same kernels alike, line by line."""

import pytest
from corpus import FOLDER, bad, good, kernel_names, launch, marks
from support import checkers
from support.host import build, run_on_both, source_of

import warptypes as wt

EXPECTED = marks((FOLDER / "bad.py").read_text())
REPORTED = EXPECTED | marks((FOLDER / "bad.py").read_text(), "call")


@pytest.fixture(scope="module")
def reported(tmp_path_factory):
    return checkers.run(tmp_path_factory.mktemp("corpus"), FOLDER / "good.py", FOLDER / "bad.py")


def refusal(name, width):
    configured, *args = launch(getattr(bad, name), width)
    with pytest.raises(wt.CompileError) as caught:
        configured(*args)
    return caught.value.lineno, caught.value.code


def test_mypy_passes_every_good_kernel(reported):
    assert [message for message in reported if message.file == "good.py"] == []


def test_mypy_reports_the_marked_lines_and_no_others(reported):
    assert checkers.errors_in(reported, "bad.py") == set(REPORTED.items())


def test_every_error_comes_with_a_fix(reported):
    fixed = {message.line for message in reported if message.text.startswith("fix: ")}
    assert fixed == set(REPORTED)


def test_launches_refuse_the_marked_lines_and_no_others(width):
    refusals = [refusal(name, width) for name in kernel_names("bad.py")]
    assert sorted(refusals) == sorted(EXPECTED.items())


def test_good_kernels_run_and_match_their_cuda(width):
    launches = [launch(getattr(good, name), width) for name in kernel_names("good.py")]
    build([source_of(*each) for each in launches])
    for configured, x, out in launches:
        run_on_both(configured, x, out)
        assert out.any(), configured
