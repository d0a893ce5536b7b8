"""Following a race's advice, to the letter, gives a kernel that is clean and right."""

import re
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from support.texts import module_from, text_of

import warptypes as wt
from warptypes._backends.sim.observer import Observer

HEAD = "t, b, s = warp.block.thread, warp.block.index, warp.block.shared(i32, 128)\n"
X = (np.arange(256, dtype=np.int32) * 37 % 101).reshape(2, 128)
T = np.arange(128)


@cache
def compiled(text):
    return module_from(text)["k"]


def run(text, seed=None):
    out = np.zeros(260, np.int32)
    compiled(text).using(schedule=seed)[2, 128](X.reshape(-1), out)
    return out


def fault_of(text, seed=None):
    with pytest.raises(wt.KernelFault) as caught:
        run(text, seed)
    return caught.value


def followed(text, message):
    """The kernel's text with the edits that the message asks for."""
    lines, advice = text.splitlines(), message.split("fix:")[1]
    for n, order in re.findall(r'at line (\d+) `(order="\w+")`', advice):
        lines[int(n) - 1] = re.sub(r'order="\w+"', order, lines[int(n) - 1])
    for n, pending in re.findall(r"at line (\d+) `(pending=\d+)`", advice):
        lines[int(n) - 1] = re.sub(r"pending=\d+", pending, lines[int(n) - 1])
    calls = re.findall(r"call `([^`]+)` before line (\d+)(?:, and then `([^`]+)`)?", advice)
    for call, n, then in reversed(calls):
        indent = re.match(" *", lines[int(n) - 1])[0]
        lines[int(n) - 1 : int(n) - 1] = [indent + line for line in (call, then) if line]
    if split := re.search(r"line (\d+) writes.*Read into a variable, call `([^`]+)`", advice):
        indent, target, value = re.match(r"( *)(.*) = (.*)", lines[int(split[1]) - 1]).groups()
        lines[int(split[1]) - 1] = f"{indent}v = {value}; {split[2]}; {target} = v"
    if atomic := re.search(r"at line (\d+).*one atomic, `(\w+\.\w+)\(index, (-?)v\)`", advice):
        update = r"\w+\[(.*?)\] .= (.*)"
        n, call = int(atomic[1]) - 1, rf"{atomic[2]}(\1, {atomic[3]}(\2))"
        lines[n] = re.sub(update, call, lines[n])
    assert lines != text.splitlines(), message
    return "\n".join(lines) + "\n"


def last_block(order="acq_rel", before="warp.block.sync()", after="warp.block.sync()"):
    return f"""
out[i] = x[i]
{before}
drawn = PerLane(0)
if t == 0:
    drawn = out.atomic_add(256, 1, order="{order}")
{after}
if warp.block.broadcast(drawn, 0) == 1:
    out.atomic_add(257, out[t] + out[t + 128])"""


def in_turn(acquire="acquire", release="release", before="warp.block.sync()"):
    return f"""
if t == 0:
    while out.atomic_load(256, order="{acquire}") != b:
        pass
warp.block.sync()
out[t] += x[i]
{before}
if t == 0:
    out.atomic_store(256, b + 1, order="{release}")"""


def copy(wait):
    return f"""
u = warp.block.shared(i32, 128)
s.copy_async(t, x, i, 1)
warp.commit_copies()
u.copy_async(t, x, i, 1)
warp.commit_copies()
{wait}
out[i] = s[127 - t]"""


def pipeline(wait):
    return f"""
u = warp.block.shared(i32, (4, 128))
for k in range(2):
    u.copy_async((k, t), x, i, 1)
    warp.commit_copies()
for k in wt.range(2):
    {wait}
    u.copy_async((k + 2, t), x, i, 1)
    warp.commit_copies()
    out[i] += u[k, t]"""


def whole(values):
    return lambda out: (out[:256] == np.broadcast_to(values, (2, 128)).reshape(-1)).all()


def summed(out):
    return out[257] == X.sum()


def added(out):
    return (out[:128] == X.sum(axis=0)).all()


# The faulty kernel, words that the first message must have, and a test of the result.
CASES = {
    "a warp sync": (
        "s[t] = x[i]\nout[i] = s[t ^ 1]",
        "call `warp.sync..` before line 6",
        whole(X[:, T ^ 1]),
    ),
    "a block sync": (
        "s[t] = x[i]\nv = warp.sum(i)\nif v > 0:\n    out[i] = s[127 - t]",
        "`warp.block.sync..` before line 7, as shuffles",
        whole(X[:, ::-1]),
    ),
    "too narrow a sync": (
        "s[t] = x[i]\nwarp.sync()\nout[i] = s[t ^ 32]",
        "the sync at line 6 does not cover both",
        whole(X[:, T ^ 32]),
    ),
    **{
        f"the second barrier of a loop over {loop}": (
            f"for k in {loop}(3):\n    s[t] = x[i] + k\n    warp.block.sync()\n"
            "    out[i] += s[127 - t]",
            "in an earlier iteration.*needs a second barrier",
            whole(3 * X[:, ::-1] + 3),
        )
        for loop in ("wt.range", "range")
    },
    "a tree with no barrier": (
        "s[t] = x[i]\nwarp.block.sync()\nfor d in (64, 32, 16, 8, 4, 2, 1):\n    if t < d:\n"
        "        s[t] += s[t + d]\nif t == 0:\n    out[b] = s[0]",
        "in an earlier iteration.*block.sync..` before line 8",
        lambda out: (out[:2] == X.sum(axis=1)).all(),
    ),
    "a first race within a warp, and the next between warps": (
        "s[t] = x[i]\nout[i] = s[t ^ 1] + s[t ^ 64]",
        "block.sync..` before line 6",
        whole(X[:, T ^ 1] + X[:, T ^ 64]),
    ),
    "a first race before a loop, and the next inside it": (
        "s[t] = x[i]\nfor d in wt.range(7):\n"
        "    v = s.load(t - (1 << d), where=t >= 1 << d, other=0)\n"
        "    warp.block.sync()\n    s[t] += v\nout[i] = s[t]",
        "block.sync..` before line 7",
        whole(X.cumsum(axis=1)),
    ),
    "a tree whose threads take an element in turns": (
        "s[t] = x[i]\nwarp.block.sync()\nfor d in wt.range(7):\n    if t < 64 >> d:\n"
        "        c = (2 * t + 2 << d) - 1\n        s[c] += s[c - (1 << d)]\nif t == 0:\n"
        "    out[b] = s[127]",
        "block.sync..` before line 8",
        lambda out: (out[:2] == X.sum(axis=1)).all(),
    ),
    "a count beside a hash table": (
        "h = x[i] % 7\nwhile out.atomic_cas(8 + h, 0, 1) > 1:\n    h += 1\nout[h] += 1",
        "atomic_add",
        lambda out: (out[:7] == np.bincount(X.reshape(-1) % 7)).all(),
    ),
    "a ticket that a vote passes on": (
        "v = warp.block.sum(x[i])\nlast = PerLane(False)\nif t == 0:\n    out[b] = v\n"
        '    last = out.atomic_add(256, 1, order="acq_rel") == 1\nif warp.block.any(last):\n'
        "    out.atomic_add(257, out.load(t - 5, where=t >= 5 and t < 7, other=0))",
        "an acquire covers other threads only after a sync",
        summed,
    ),
    "a scan in place": (
        "s[t] = x[i]\nfor d in wt.range(7):\n    warp.block.sync()\n"
        "    s[t] = s[t] + s.load(t - (1 << d), where=t >= 1 << d, other=0)\nout[i] = s[t]",
        "Read into a variable",
        whole(X.cumsum(axis=1)),
    ),
    "scratch that two calls share": (
        """
@wt.device
def mirror(warp: Warp, s: Buffer[i32], v: PerLane[i32]) -> PerLane[i32]:
    s[warp.block.thread] = v
    warp.block.sync()
    return s[127 - warp.block.thread]
---
v = mirror(warp, s, x[i])
out[i] = mirror(warp, s, v)""",
        "block.sync..` before line 11",
        whole(X),
    ),
    "a counter that is no handoff": (
        "n = warp.block.shared(i32, 1)\nn[0] = 0\nwarp.block.sync()\ns[t] = x[i]\n"
        "if n.atomic_add(0, 1) < 500:\n    out[i] = s[t ^ 64]",
        "block.sync..` before line 9",
        whole(X[:, T ^ 64]),
    ),
    "a counter that is not yet zero": (
        "if t == 0:\n    s[0] = 0\nif t == 40:\n    s.atomic_store(0, 1)\n"
        "while s.atomic_load(0) == 0:\n    pass\nout[i] = 1",
        "block.sync..` before line 7",
        whole(1),
    ),
    "a sum": ("out[257] += x[i]", r"out.atomic_add\(index, v\)", summed),
    "a difference": ("out[257] -= -x[i]", r"atomic_add\(index, -v\)", summed),
    "a histogram": (
        "out[x[i] % 7] += 1",
        "atomic_add",
        lambda out: (out[:7] == np.bincount(X.reshape(-1) % 7)).all(),
    ),
    "a sum over blocks": ("out[t] += x[i]", "atomic_add", added),
    "a relaxed ticket": (last_block("relaxed"), 'no release and no acquire.*"acq_rel"', summed),
    "a ticket that does not acquire": (last_block("release"), 'no acquire.*"acq_rel"', summed),
    "a ticket that does not release": (last_block("acquire"), 'no release.*"acq_rel"', summed),
    "a sync before the ticket": (last_block(before="pass"), "block.sync..` before line 9", summed),
    "a sync after the ticket": (last_block(after="pass"), "block.sync..` before line 12", summed),
    "a turn with no release": (in_turn(release="relaxed"), 'line 13 `order="release"', added),
    "a turn with no acquire": (in_turn(acquire="relaxed"), 'line 7 `order="acquire"', added),
    "a turn that is passed on too soon": (in_turn(before="pass"), "before line 12", added),
    "a relaxed lock": (
        'if t < 3:\n    while out.atomic_cas(256, 0, 1, order="relaxed") != 0:\n        pass\n'
        '    out[0] += 1\n    out.atomic_store(256, 0, order="relaxed")',
        'order="release".*order="acquire"',
        lambda out: out[0] == 6,
    ),
    "a copy with no wait": (copy("pass"), r"pending=1\)` before line 12", whole(X[:, ::-1])),
    "a wait for too few copies": (
        copy("warp.wait_copies(pending=2); warp.block.sync()"),
        "still under way",
        whole(X[:, ::-1]),
    ),
    "a pipeline with no wait": (pipeline("pass"), r"pending=2\)` before line 14", whole(2 * X)),
    "a pipeline that waits for too few": (
        pipeline("warp.wait_copies(pending=2)"),
        "at line 11 `pending=1`",
        whole(2 * X),
    ),
    "a copy with no sync": (
        copy("warp.wait_copies(pending=1)"),
        "the wait at line 11 covers only",
        whole(X[:, ::-1]),
    ),
}


def kernel_text(case):
    helpers, dashes, body = case.rpartition("---\n")
    return text_of(helpers + dashes + HEAD + body)


@pytest.mark.parametrize("name", CASES)
def test_following_the_advice(name):
    case, words, is_right = CASES[name]
    text = kernel_text(case)
    message = str(fault_of(text))
    assert re.search(words, message, re.DOTALL), message
    for _ in range(3):  # one bug may hide another
        text = followed(text, message)
        try:
            results = [run(text, seed) for seed in (None, 0, 2)]
        except wt.KernelFault as error:
            message = str(error)
        else:
            assert all(map(is_right, results)), text
            return
    pytest.fail(f"{text}\n{message}")


def test_following_the_advice_in_the_gallery(monkeypatch):
    folder = Path(__file__).parents[3] / "examples" / "bugs"
    monkeypatch.syspath_prepend(folder)

    def race_in(text):
        example = module_from(text)
        try:
            example["check"](example["broken"])
        except wt.KernelFault as error:
            return str(error) if error.code == "race" else None
        return ""

    cured = 0
    for file in sorted(folder.glob("*.py")):
        text = file.read_text().replace("  # the bug", "")
        message = None
        with suppress(wt.CompileError, AssertionError, KeyError):  # another kind of bug
            message = race_in(text)
        if message:
            assert race_in(followed(text, message)) == "", file.name
            cured += 1
    assert cured >= 2


WAIT = "if i == 200:\n    while {} == 0:\n        pass\n"
WORDS = {
    "if x[i] > out[0]:\n    out[0] = x[i]": "out.atomic_max(index, v)",
    "out[0] = wt.minimum(out[0], -x[i])": "out.atomic_min(index, v)",
    "if out[0] == 0:\n    out[0] = i + 1": "out.atomic_cas(index, old, new)",
    "out[0] = out[0] * 3 + i": "repeat it in a loop",
    "out[b] = i": "let one thread store",
    "out[i] = 1\nv = out[i ^ 128]": "second launch",
    "old = out[0]\nv = out.atomic_cas(0, old, old + 1)": "by `out.atomic_load(index)` at line 5",
    WAIT.format("out[0]") + "if i == 0:\n    out[0] = 1": 'atomic_load(index, order="acquire")',
    WAIT.format("out.atomic_load(0)") + "if i == 0:\n    out[0] = 1": '"release")` at line 9',
    "if t < 64:\n    s[t] = 1\nelse:\n    out[i] = s[t - 64]": "sides of the `if` at line 5",
    "if t < 64:\n    s.copy_async(t, x, i, 1)\nelse:\n    out[i] = s[t - 64]": "after line 6, on",
    WAIT.format("out.atomic_load(0, order='acquire')")
    + "    v = s[0]\nelif i == 128:\n    s[0] = 1\n    out.atomic_store(0, 1, order='release')\n"
    + "    s[0] = 2\n    out.atomic_store(1, 2, order='release')": "no handoff comes between",
    "if t < 64:\n    s[t] = 1\n    out[i] = s[t ^ 32]": "close the `if` of line 5",
    "if i == 0:\n    out.atomic_store(1, 1, order='release')\n    out[0] = 1\n"
    + WAIT.format("out.atomic_load(1, order='acquire')")
    + "    v = out[0]": "move the `atomic_store` at line 6 after line 7",
    "out[i] = 1\nwarp.block.sync()\nif t == 0 and out.atomic_add(256, 1, order='acq_rel') == 0:\n"
    "    v = out[i ^ 128]": "the `atomic_add` at line 7 lets its thread go on",
    "s.copy_async(t, x, i + 1, 1)": "to the copy as `where=`",
    "v = x[(i + 70000) * 40000]": "wrapped around in 32 bits",
    "v = x[((i + 70000) * 40000).astype(i64)]": "wrapped around in 32 bits",
    "v = x[i.astype(u32) - 1]": "wrapped around from -1",
    "v = x[i - 1]": "is at least 0",
}


@pytest.mark.parametrize("case", WORDS)
def test_advice_that_takes_a_rewrite(case):
    advice = str(fault_of(kernel_text(case))).split("fix:")[1]
    assert WORDS[case] in advice
    assert ("at least 0" in advice) == ("at least 0" in WORDS[case])


@pytest.mark.parametrize(
    ("store", "warns"),
    [
        ("s[0] = v + 1", True),
        ("if t < 64:\n    s[0] = v + 1\nelse:\n    s[0] = v + 1", True),
        ("if t == 0:\n    s[0] = v + 1", False),
        ("s[1] = v + 1", False),
        ("s[0] = wt.maximum(v, 5)", False),
    ],
)
def test_a_lost_update_of_equal_bits_is_a_warning(store, warns):
    text = kernel_text(f"s[0] = 0\nwarp.block.sync()\nv = s[0]\nwarp.block.sync()\n{store}")
    launch, observer, warnings = module_from(text)["k"][2, 128], Observer(), []
    observer.warning = warnings.append
    launch._simulate(launch._bind((X.reshape(-1), X.reshape(-1).copy()), {}), observer=observer)
    assert bool(warnings) == warns
    assert all("s[0]" in warning and "s.atomic_add" in warning for warning in warnings)
