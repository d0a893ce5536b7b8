"""`wt.check`: which runs it makes, what it finds, and what it leaves alone."""

import re
from typing import NamedTuple

import numpy as np
import pytest
from support.texts import arguments, kernel_from, marked_lines, module_from

import warptypes as wt
from warptypes import Buffer, PerLane, Uniform, Warp, f16, f32, i32


def fault_of(launch, *args, **options):
    with pytest.raises(wt.KernelFault) as caught:
        wt.check(launch, *args, **options)
    return caught.value


def repeated_call(fault):
    return re.search(r"to repeat the run: (.*)", str(fault))[1]


TICKETS = "place = x.atomic_add(0, 1)\nout[i] = place  # !"


@pytest.mark.parametrize(
    ("code", "case"),
    [
        ("schedule-dependent", TICKETS),
        ("schedule-dependent", "out.atomic_store(0, i)  # !"),
        ("schedule-dependent", "if x.atomic_add(0, 1) == 0:\n    out[i] = 1  # !"),
        ("width-dependent", "out[i] = 1\nout[i] = warp.sum(x[i])  # !"),
        ("width-dependent", "if warp.lane == 40:\n    out[i] = 1  # !"),
        ("width-dependent", "if warp.index == 3:\n    out.store_vector(2 * (i % 4), (1, 1))  # !"),
        ("overflow", "out[i] = warp.ballot(i >= 0).astype(i32) * 0  # !"),
        ("out-of-bounds", "s = warp.block.shared(i32, 32)\ns[warp.lane] = 0  # !"),
    ],
)
def test_it_names_the_line_and_touches_nothing(code, case):
    args = arguments()
    fault = fault_of(kernel_from(case)[2, 128], *args)
    assert (fault.code, [fault.lineno]) == (code, marked_lines(case))
    np.testing.assert_array_equal(args, arguments())


def test_the_message_holds_a_call_that_repeats_the_fault():
    k = kernel_from("assert x.atomic_add(0, 1) == i or warp.width == 32\nout[i] = 1")
    x, out = arguments()
    fault = fault_of(k.using(max_steps=999)[(2, 1), (64, 2)], x, out=wt.output(out))
    call = repeated_call(fault)
    assert re.fullmatch(
        r"k.using\(width=64, max_steps=999, schedule=\d+, traps=True\)"
        r"\[2, \(64, 2\)\]\(x, out=wt.output\(out\)\)",
        call,
    )
    with pytest.raises(wt.KernelFault) as again:
        eval(call, {"k": k, "x": x, "out": out, "wt": wt})
    assert str(again.value).splitlines()[0] == str(fault).splitlines()[0]


def test_a_difference_shows_both_values_and_the_atomic():
    k, (x, out) = kernel_from(TICKETS), arguments()
    fault = fault_of(k[2, 128], x, out)
    index, first, second = re.search(r"out\[(\d+)\] ends as (\d+) .* as (\d+)", str(fault)).groups()
    eval(repeated_call(fault), {"k": k, "x": x, "out": out})
    assert first == index and out[int(index)] == int(second) and "x.atomic_add" in str(fault)


@pytest.mark.parametrize(
    ("case", "threads", "options", "runs"),
    [
        ("out[i] = x[i]", 128, {}, 2),
        ("out.atomic_add(0, x[i])", 128, {}, 2),
        ("out[i] = x[i]", 96, {}, 1),
        ("out[i] = x[i]", 128, {"widths": ()}, 1),
        ("assert warp.width == 32\nout[i] = warp.sum(1)", 128, {}, 1),
        ("out[i] = warp.shuffle(i, 63 - warp.width)", 128, {}, 1),
        (TICKETS, 128, {"expect": lambda *_: True}, 18),
        (TICKETS, 128, {"expect": lambda *_: None, "schedules": 2, "widths": [32]}, 3),
    ],
)
def test_which_runs_are_made(case, threads, options, runs):
    report = wt.check(kernel_from(case)[2, threads], *arguments(), **options)
    assert len(report.runs) == runs and not report.faults


def test_the_report_is_that_of_a_plain_run_at_its_own_width(capsys):
    launch = kernel_from("if i == 0:\n    print('once')\nout[i] = x[i] * 3").using(width=64)[2, 64]
    report = wt.check(launch, *arguments())
    assert capsys.readouterr().out == "once\n" and "no faults in 2 runs" in str(report)
    plain = wt.simulate(launch, *arguments())
    assert (report.totals, report.lines) == (plain.totals, plain.lines)


@pytest.mark.parametrize(
    ("case", "unused"),
    [
        ("v = x[i]\nif i < x.size - 1:\n    x[i] = v + 1", ["x[255]"]),
        ("if i < x.size - 1:\n    v = x[i]\nx[i] = 1", []),
        ("v = x[i]\nif i > 0:\n    x[i] = v + 1", []),
        ("if i < x.size - 1:\n    out.atomic_add(i, x[i])", ["x[255]"]),
        ("if i > 0:\n    out[i] = x[i - 1]", ["x[255]", "out[0]"]),
        ("if 0 < i < x.size - 1:\n    out[i] = x[i - 1] + x[i + 1]", []),
        ("if i < 100:\n    out[i] = x[i]", []),
    ],
)
def test_an_end_that_is_left_out_gets_a_warning(case, unused):
    report = wt.check(kernel_from(case)[2, 128], *arguments())
    assert re.findall(r"warning: .* but (.*)", str(report)) == unused and not report.faults


def test_a_lost_update_of_equal_values_gets_one_warning():
    case = """
        for n in range(2):
            v = out[0]
            warp.block.sync()
            out[0] = v + 1
            warp.block.sync()
        """
    (warning,) = wt.check(kernel_from(case)[1, 64], *arguments()).warnings
    assert "atomic_add" in warning


def raises(x, out):
    np.testing.assert_array_equal(out, x + 1)


@pytest.mark.parametrize(
    "expect", [raises, lambda x, out: False, lambda x, out: out == 0, lambda x, out: (True, 0)]
)
def test_ways_for_expect_to_say_no(expect):
    fault = fault_of(kernel_from("out[i] = x[i]")[2, 128], *arguments(), expect=expect)
    assert (fault.code, fault.filename) == ("mismatch", __file__)
    assert ("Mismatched elements" in str(fault)) == (expect is raises)


def test_a_mismatch_says_which_run_it_took():
    launch = kernel_from("out[i] = warp.lane")[2, 128]
    fault = fault_of(launch, *arguments(), expect=lambda x, out: out.max() == 31)
    assert "at width 64, though not at 32" in str(fault) and "width=64" in repeated_call(fault)


def test_a_bug_in_expect_is_no_mismatch():
    with pytest.raises(ZeroDivisionError):
        wt.check(kernel_from("out[i] = 1")[2, 128], *arguments(), expect=lambda *_: 1 / 0)


def test_expect_cannot_spoil_a_later_run():
    def expect(x, out):
        right = (out == 2 * x).all() and x[1] == 37
        x[:], out[:] = 0, 5
        return right

    args = arguments()
    wt.check(kernel_from("out[i] += 2 * x[i]")[2, 128], *args, expect=expect)
    np.testing.assert_array_equal(args, arguments())


def test_copies_keep_aliases_and_strides():
    x = np.arange(512, dtype=">i4")[::-2]
    launch = kernel_from("out[i] = x[(i + 1) % 256]")[2, 128]
    assert fault_of(launch, x, x).code == "race"
    seen = []
    wt.check(kernel_from("out[i] = -x[i]")[2, 128], x, x, expect=lambda *args: seen.append(args))
    assert all(a is b and a.strides == x.strides and (a == -x).all() for a, b in seen) and seen


def test_outputs_must_be_written():
    x, out = arguments()
    assert fault_of(kernel_from("out[i] = 1")[1, 128], x, wt.output(out)).code == "unwritten"


class Axpy(NamedTuple):
    a: Uniform[f32]
    x: Buffer[f32]


@wt.kernel
def axpy(warp: Warp, given: Axpy, y: Buffer[f32], twice: bool = False, sign: int = 1) -> None:
    y[warp.grid.thread] += sign * given.a * given.x[warp.grid.thread]


def test_expect_gets_the_arguments_that_were_given():
    def expect(given, y, sign):
        assert type(given) is Axpy and (given.a, sign) == (0.5, -1) and (y == -given.x / 2).all()

    wt.check(axpy[1, 64], Axpy(0.5, np.ones(64, f32)), np.zeros(64, f32), sign=-1, expect=expect)


def test_tensors_stay_tensors():
    torch = pytest.importorskip("torch")
    k = module_from("@wt.kernel\ndef k(warp, x, y):\n    y[warp.lane] = x[warp.lane] * 2\n")["k"]
    x = torch.arange(64, dtype=torch.bfloat16, requires_grad=True)[::2]
    y = torch.zeros(32, dtype=torch.bfloat16)
    wt.check(k[1, 32], x, wt.output(y), expect=lambda x, y: torch.equal(y, 2 * x))
    assert not y.any() and y._version == 0


@wt.kernel
def total_of(warp: Warp, x: Buffer[wt.Float], out: Buffer[wt.Float], lanes: int) -> None:
    part = PerLane(0).astype(x.dtype)
    for i in wt.range(warp.lane, x.size, lanes or warp.width):
        part += x[i]
    if warp.index == 0:
        out[0] = warp.reduce_sum(part)


@pytest.mark.parametrize("dtype", [f16, wt.bf16, f32, wt.f64])
@pytest.mark.parametrize("scale", [1e-3, 1, 30])
def test_rounding_is_allowed_for_even_where_terms_cancel(dtype, scale):
    x = np.random.default_rng(1).normal(size=512) * scale
    for values in (x - x.mean(), abs(x)):
        wt.check(total_of[1, 64], values.astype(dtype), np.zeros(1, dtype), 0)
    fault = fault_of(total_of[1, 64], abs(x).astype(dtype), np.zeros(1, dtype), 32)
    assert fault.code == "width-dependent"


def test_partial_sums_that_are_kept_as_f16_round_as_f16():
    case = """
        parts = warp.block.shared(f16, warp.block.warps)
        parts[warp.index] = warp.sum(wt.sqrt(x[i].astype(f32))).astype(f16)
        warp.block.sync()
        out.view(f32)[i] = sum(parts[n].astype(f32) for n in range(warp.block.warps))
        """
    assert len(wt.check(kernel_from(case)[1, 256], *arguments()).runs) == 2


def test_a_small_wrong_value_is_not_taken_for_rounding():
    x = np.random.default_rng(2).normal(size=512).astype(f32) * f32(1e-20)
    assert fault_of(total_of[1, 64], x, np.zeros(1, f32), 32).code == "width-dependent"


@pytest.mark.parametrize(
    "options",
    [
        {"expect": 3},
        {"expect": lambda out: True},
        {"widths": 32},
        {"widths": (48,)},
        {"schedules": -1},
        {"traps": "yes"},
    ],
)
def test_bad_options(options):
    with pytest.raises(wt.LaunchError):
        wt.check(kernel_from("out[i] = 1")[2, 128], *arguments(), **options)


def test_bad_launches():
    k, (x, out) = kernel_from("out[i] = 1"), arguments()
    out.flags.writeable = False
    for launch, args in (k, (x, x)), (k[2, 128], (x, out)), (k[2, 128], (x, wt.like(i32, 256))):
        with pytest.raises(wt.LaunchError):
            wt.check(launch, *args)
