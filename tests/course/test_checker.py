"""What `course.check` says to a student, and exercises that a teacher makes."""

import base64
import re
import zlib

import numpy as np
import pytest
from support.answers import defined, edited, verdict_on

import warptypes as wt
from warptypes import Buffer, Warp, course, f32, i32
from warptypes.course._checker import solution_text


def test_a_wrong_answer_is_drawn_and_compared():
    verdict = verdict_on("differences", "if warp.lane > 0:", "if warp.lane > 1:")
    assert not verdict and verdict.status == "wrong"
    assert re.search(r"`out\[1\]` should be -?\d+, but is \d", verdict.summary)
    assert re.search(r"expected.*\n.*yours.*\n +\^\n", str(verdict))
    assert "shuffle_up 1" in str(verdict) and "<svg" in verdict._repr_html_()


def test_the_warp_of_the_first_wrong_element_is_drawn():
    verdict = verdict_on("add_one", "if i < x.size:", "if i < 100:")
    assert "`out[100]` should be" in verdict.summary and "is still -1" in verdict.summary
    assert "block 1, warp 1" in str(verdict)


def test_a_wrong_element_of_a_matrix_is_shown_in_its_row():
    verdict = verdict_on("rotate", "columns - 1 - (left + down)", "left + down")
    assert "`out[0, 0]` should be" in verdict.summary and "out[0, i], i =" in verdict.details


@pytest.mark.parametrize(
    ("name", "right", "wrong", "status", "words"),
    [
        ("butterfly", "< warp.width", "< 32", "wrong", "right with 32 lanes, but not with 64"),
        ("mirror", "warp.width - 1 -", "31 -", "fault", "right with 32 lanes, but not with 64"),
        ("add_one", "i < x.size", "i < 999", "fault", "at fault: lanes 22-31"),
        ("distance", "i < out.size", "i < out.size - 1", "fault", "[unwritten]"),
        ("mirror_block", "block.sync()", "warp.sync()", "fault", "[race]"),
        ("differences", "v -= below", "v -= warp.shuffle_up(v, 1)", "error", "[warp-divergent]"),
        ("squares", "v * v", "w * v", "error", "`w` is not defined"),
        ("squares", "x: Buffer[i32]", "x: Buffer[f32]", "error", "f32"),
        ("squares", "x: Buffer[i32], ", "", "error", "`warp, x, out`"),
        ("squares", "v * v", "v * v\n    x[warp.lane] = 0", "wrong", "changes `x`"),
        ("squares", "v * v", "v * v\n    ...", "to do", "in place of the `...`"),
        ("cap", "x.size,", "x.size - 1,", "wrong", "is still"),
        ("to_grey", "0.6 *", "0.59 *", "wrong", "should be"),
        ("butterfly", "distance = 1", "v, distance = warp.sum(v), 64", "not as asked", "out `sum`"),
        ("mirror", "warp.shuffle(v, warp.width - 1 - warp.lane)", "x[x.size - 1 - warp.lane]",
         "not as asked", "with `shuffle`"),
        ("pair_sums", "i = ", "wt.require(x.size < 999); i = ", "not as asked", "require"),
    ],
)  # fmt: skip
def test_mistakes(name, right, wrong, status, words):
    verdict = verdict_on(name, right, wrong)
    assert verdict.status == status and words in str(verdict), verdict
    assert "to repeat the run" not in str(verdict)


def test_a_banned_call_is_found_in_a_helper():
    helper = "@wt.device\ndef hidden(warp, v):\n    return warp.sum(v)\n"
    text = edited(solution_text("butterfly"), "distance = 1", "v, distance = hidden(warp, v), 64")
    assert course.check(defined(helper + text, "butterfly")).status == "not as asked"


def test_a_loop_that_is_too_long_is_stopped_and_prints_nothing(capsys):
    loop = "print(1)\n    for _ in wt.range(2_000_000_000):\n        out["
    verdict = verdict_on("squares", "out[", loop, budget=2000)
    assert verdict.status == "fault" and "budget of" in verdict.details
    assert not capsys.readouterr().out


def test_a_costly_answer_is_told_where():
    verdict = verdict_on("row_totals", "(32, 33)", "(32, 32)")
    assert re.search(r"bank conflicts +2,976 +0 +0 +too many", verdict.details)
    assert "The most bank conflicts are at `tile[t, column]`" in verdict.details


def test_what_is_no_answer():
    with pytest.raises(wt.LaunchError, match="such as `squares`"):
        course.check(defined(edited(solution_text("squares"), "squares", "square"), "square"))
    with pytest.raises(wt.LaunchError, match=r"put `@wt\.kernel`"):
        course.check(lambda: None)


def test_a_solution_is_printed(capsys):
    course.solution("squares")
    assert capsys.readouterr().out.startswith("@wt.kernel\ndef squares(")


@wt.kernel
def first_comer(warp: Warp, ticket: Buffer[i32], first: Buffer[i32]) -> None:
    if ticket.atomic_add(0, 1) == 0:
        first[0] = warp.grid.thread


def test_a_teachers_exercise_is_tried_in_other_orders():
    results = course.Result(512, i32, start=0), course.Result(0, i32)
    exercise = course.Exercise(first_comer, lambda width: [course.Case(4, 128, *results)])
    verdict = course.check(first_comer, exercise)
    assert verdict.status == "wrong" and "another order" in verdict.summary


@pytest.mark.parametrize("options", [{"limits": {"time": 1}}, {"widths": ()}, {"solution": print}])
def test_a_teachers_slips(options):
    with pytest.raises(wt.LaunchError):
        course.Exercise(**{"solution": first_comer, "cases": lambda width: []} | options)


def test_floats_are_compared_to_the_greatest_finite_value():
    result = course.Result([1000, 0, np.inf, np.nan, 1], f32)
    found = np.array([1000.01, 0.01, np.inf, np.nan, np.nan], f32)
    assert result.is_wrong(found).tolist() == [False, False, False, False, True]


def test_text_stays_text_in_html():
    html = course.Verdict("<k>", "wrong", "`a<b`", "<script>")._repr_html_()
    assert "<code>a&lt;b</code>" in html and "<script>" not in html and "<k>" not in html


def test_images():
    shown = course.images(**{"<ramp>": np.arange(6).reshape(2, 3), "flat": np.ones((1, 1))})
    assert str(shown).startswith("<ramp>\n .-\n") and "<ramp>" not in shown._repr_html_()
    png = base64.b64decode(re.search('base64,([^"]+)', shown._repr_html_())[1])
    assert list(zlib.decompress(png[png.index(b"IDAT") + 4 :])) == [0, 0, 51, 102, 0, 153, 204, 255]
    with pytest.raises(wt.LaunchError, match="no image"):
        course.images(line=np.ones(3))


def test_expect_error_hides_only_its_own_code(capsys):
    launch, ticket = first_comer[1, 1], np.zeros(1, i32)
    with course.expect_error("out-of-bounds"):
        launch(ticket, np.zeros(0, i32))
    with course.expect_error("out-of-bounds"):
        launch(ticket, np.zeros(1, i32))
    assert re.search(r"(?s)KernelFault: .*There was no", capsys.readouterr().out)
    with pytest.raises(wt.KernelFault), course.expect_error("race"):
        launch(np.zeros(0, i32), ticket)
