"""What the compiler refuses, at which line, and what it says to write instead."""

import traceback

import pytest
from support.texts import arguments, kernel_from, marked_lines

import warptypes as wt

UNSUPPORTED = [
    ("try:  # !\n    pass\nfinally:\n    pass", "no exceptions"),
    ("raise ValueError  # !", "assert"),
    ("import os  # !", "top of the file"),
    ("del i  # !", "leave it out"),
    ("match 1:  # !\n    case 1:\n        pass", "elif"),
    ("warp.thing = 1  # !", "use a variable"),
    ("out[0:2] = 1  # !", "load_vector"),
    ("for v in x:  # !\n    pass", "wt.range(x.size)"),
    ("out[i] = len(x)  # !", ".size"),
    ("for k in range(x.size):  # !\n    pass", "wt.range"),
    ("out[i] = [k for k in wt.range(3)][0]  # !", "`for` statement"),
    ("out[i] = (1, 2)[i]  # !", "index a Buffer"),
    ("acc = [i, i]\nfor k in wt.range(2):\n    acc[k] = i  # !", "Python's `range`"),
    ("out[i] = i[0]  # !", "warp.shuffle"),
    ("out[i] = i.get()  # !", "inside a kernel"),
    ("out[i] = i.array  # !", "inside a kernel"),
    ("v = f32(i)  # !", ".astype(f32)"),
    ("v = int(i)  # !", ".astype(i32)"),
    ("v = math.sqrt(i)  # !", "wt.sqrt"),
    ("v = np.exp(i)  # !", "wt.exp"),
    ("v = sorted([i, i + 1])  # !", "wt.where"),
    ("v = warp.shfl_xor_sync(i, 1)  # !", "warp.shuffle_xor"),
    ("v = warp.balot(i > 0)  # !", "`ballot`"),
    ("v = warp.tile(4).rank  # !", "`lane`"),
    ("out.atomic_sub(0, 1)  # !", "atomic_add(i, -v)"),
    ("g = warp.only(i < 3)\nv = g.sum(i)  # !", "as g:"),
    ("v = round(i)  # !", "wt.rint"),
    ("v = np.log10(i)  # !", "wt.log(x) / math.log(10)"),
    ("v = math.gamma(i)  # !", "make it from operators"),
    ("v = wt.atan2(i, i)  # !", "the `wt.` functions are"),
    ("v = wt.sqrtf(i)  # !", "`wt.sqrt`"),
    ("v = wt.popcnt(i)  # !", "`popcount`"),
    ("v = wt.shared(4, f32)  # !", "warp.block.shared"),
    ("wt.syncthreads()  # !", "warp.block.sync()"),
    ("wt.atomic_max(out, 0, i)  # !", "x.atomic_max(i, ...)"),
    ("v = warp.block.thread.y  # !", "thread_xyz"),
    ("v = warp.block.thread_xyz.x  # !", "`x, y, z = "),
    ("v = warp.thread  # !", "warp.grid.thread"),
    ("v = x[i][0]  # !", "`x[i, j]`"),
    ("v = len(warp.block.shared(i32, (4, 2)))  # !", ".shape[0]"),
    ("TABLE = np.ones(4)\n---\nv = TABLE[i]  # !", "wt.table"),
    ("v = 1 // 0  # !", "ZeroDivisionError"),
    ("v = {i: 1}  # !", "constants for its keys"),
    ("d = {'a': i}\nfor k in wt.range(2):\n    d['a'] += k  # !", "runs only once"),
    ("d = {} if i > 3 else {}\nd['a'] = 1  # !", "change a copy"),
    ("a, b = {}, {}\nc = a if i > 3 else b\nv = c is a  # !", "keep the condition"),
    ("d = e = {}\nfor k in wt.range(2):\n    v = d is e\n    d = {}  # !", "compile-time value"),
    (
        "class C:\n    n = 0\n---\nc = C()\nif i > 3:\n    vars(c)['n'] = 1\nv = c.n  # !",
        "only some lanes",
    ),
    (
        "a = np.zeros(200_000)\nif i > 3:\n    a[1:][0] = 1\nv = a[1]  # !",
        "only some lanes",
    ),
    ("v = [i]\nif i > 3:\n    v = (i + 1,)  # !\nw = isinstance(v, list)", "`tuple(...)`"),
    ("v = [i]\nfor k in wt.range(2):\n    w = type(v)\n    v = (v[0],)  # !", "`tuple(...)`"),
    ("v = [1]\nif i > 3:\n    v = (1,)  # !\nw = v == [1]", "`tuple(...)`"),
    ("a, t = [i], (i,)\nfor k in wt.range(2):\n    a[0] += t[0]\n    t = a  # !", "another name"),
    ("a = [i]\nv = a if i > 3 else (i + 1,)\na[0] = 1  # !", "another name"),
    ("v = i is False  # !", "compare with `==`"),
    ("v = (i, i) == (i, i)  # !", "compare their items"),
    ("v = [k for k in range(3) if i > k]  # !", "length is fixed"),
    ("return i  # !", "store the result"),
    ("with warp.tile(4) as t:  # !\n    pass", "needs no `with`"),
    ("k[1, 32](x, out)  # !", "@wt.device"),
    ("total = 0\nfor k in wt.range(4):\n    total += x[k]  # !\nout[i] = total", "`PerLane(0)`"),
    ("n = 0.0\nif i > 3:\n    n = 1.0  # !\nout[i] = n > 0", "`Uniform.from_const(0.0)`"),
    ("n = 0\nwhile n < x.size:\n    n += 1  # !", "Uniform.from_const(0)"),
    ("n = 0\nwhile True:\n    if i > n:\n        n += 1  # !", "PerLane(0)"),
    ("for n in range(4):  # !\n    if x[i] == n:\n        break\nout[i] = n", "compile-time value"),
    ("acc = [0, 0]\nfor k in wt.range(4):\n    acc[0] += k  # !", "PerLane(0)"),
    ("acc = []\nif i > 3:\n    acc.append(i)  # !", "length"),
    ("acc = []\nfor k in wt.range(4):\n    acc.append(k)  # !", "length"),
    ("a, b = [i], [i + 1]\nc = a if i > 3 else b\nc[0] = i  # !", "another name"),
    ("a = [i]\nb = a\nfor k in wt.range(4):\n    b = [b[0] + k]  # !", "another name"),
    (
        "a, b = x, out\nfor k in wt.range(4):\n    a[i] = b[i]\n    a, b = b, a  # !",
        "shape `(2, n)`",
    ),
    (
        "a = [None]\nfor k in wt.range(4):\n    if a[0] is None:\n        a[0] = k  # !",
        "compile-time value",
    ),
    ("z = zip([1], [2])\nif i > 0:\n    a = list(z)\nb = list(z)  # !", "`list(...)`"),
    (
        "n = x[0]\nwhile True:\n    n += 1\n    r = wt.range(n)  # !\n    if n > i:\n        "
        "break\nfor k in r:\n    pass",
        "compile-time value",
    ),
    ("p = [i]\nt = (i, p)\nfor k in wt.range(2):\n    t = (t[0], [k])  # !", "another name"),
    ("p, q = [i], [i + 1]\nif i < 9:\n    if i < 4:\n        q = p\nq[0] = i  # !", "another name"),
    ("print('{}'.format(i))  # !", "f-string"),
    ("v = len('%s' % i)  # !", "can only be printed"),
    ("print(*map(str, (v for v in [i])))  # !", "f-string"),
    ("SHOW = lambda v: len(str(v))\n---\nv = SHOW(i)  # !", "into text"),
    ("v = f'{i}' == '1'  # !", "can only be printed"),
    ("v = [i, i + 1].count(i)  # !", "compare the items"),
    ("a, b = [i], [i]\nc = a if i > 3 else b\nv = c is a  # !", "keep the condition"),
    ("a = [i]\nfor v in a:\n    for k in wt.range(2):\n        a = [a[0]]  # !", "an iterator"),
    ("d = {}\nfor k in wt.range(2):\n    d[len(d)] = 0  # !", "runs only once"),
    ("d = {}\nif i > 3:\n    d[0] = 0\nv = len(d)  # !", "only some lanes"),
    ("s = 0\nfor k in wt.range(4):\n    s += k.astype(f32)  # !", "`PerLane(0.0)`"),
    ("s = 0\nif i > 3:\n    s += i.astype(u32)  # !\nv = s", "`PerLane(u32(0))`"),
    ("r = x\nif i > 3:\n    r = x.view(u32)  # !\nv = r[0]", "inside each branch"),
    (
        "class A(NamedTuple):\n    a: int\n---\nt = (i,)\nfor k in wt.range(2):\n"
        "    t = A(t[0])  # !",
        "length or type",
    ),
    ("v = {0: 1}[i]  # !", "wt.table"),
    ("k(warp)  # !", "only a launch"),
    ("import random\n---\nv = random.random()  # !", "hash the thread's id"),
    ("A = np.ones(1)\n---\na = A\na += 1  # !", "its own lists"),
    ("SEEN = []\n---\nSEEN.append(i)  # !", "its own lists"),
    ("SEEN = {}\n---\nSEEN[0] = 1  # !", "its own lists"),
    ("def plain(v):\n    return v\n---\nout[i] = plain(i)  # !", "`@wt.device` on `plain`"),
    ("LANES = PerLane(np.zeros(32, i32))\n---\nout[i] = LANES  # !", "Buffer parameter"),
    ("v = warp.scan(i, lambda a, b: a + out.atomic_add(0, b))  # !", "must be pure"),
    ("@wt.device\ndef f(v):\n    return f(v)  # !\n---\nout[i] = f(i)", "as a loop"),
    ("for j in range(10**12):  # !\n    out[i] += j", "wt.range"),
    ("v = sum(range(10**12))  # !", "wt.range"),
]

REFUSED = [
    *(("warp-unsupported", case, advice) for case, advice in UNSUPPORTED),
    ("warp-type", "out[i] = x[i].astype(f32)  # !", ".astype(i32)"),
    ("warp-type", "out[i] = x[i] / 2  # !", "`//`"),
    ("warp-type", "out[i] = x[i, 0]  # !", "one index a dimension"),
    ("warp-type", "out[i] = x[i > 0]  # !", "an index is an integer"),
    ("warp-type", "out[i] = x.load(i, where=i > 0)  # !", "other=0"),
    ("warp-type", "out[i] = x.load(i, where=i, other=0)  # !", "x != 0"),
    ("warp-type", "out.atomic_add(0, 1, order='seq_cst')  # !", "'acq_rel'"),
    ("warp-type", "warp.block.shared(u8, 4).atomic_add(0, 1)  # !", "32- and 64-bit"),
    ("warp-type", "s = warp.block.shared(i32, x.size)  # !", "known when compiling"),
    ("warp-type", "v = warp.lane()  # !", "leave out the brackets"),
    ("warp-type", "v = warp.grid(1)  # !", "`warp.grid.thread`"),
    ("warp-type", "v = x * 2  # !", "load one element"),
    ("warp-type", "v = i + warp.block  # !", "`warp.block.index`"),
    ("warp-type", "v = x.shape[1]  # !", "`x` has 1 dimension(s)"),
    ("warp-unbound", "v = threadIdx.x  # !", "`warp.block.thread`"),
    ("warp-unbound", "__syncthreads()  # !", "`warp.block.sync()`"),
    ("warp-type", "s = warp.block.shared(32, f32)  # !", "dtype first"),
    ("warp-type", "v = 1 << warp.lane & warp.ballot(i > 0)  # !", "u64(1) << warp.lane"),
    ("warp-replicated", "out.atomic_add(0, warp.block.sum(i))  # !", "block.thread == 0"),
    ("warp-type", "if warp.block == 0:  # !\n    pass", "`warp.block.index`"),
    ("warp-type", "if x != 0:  # !\n    pass", "`x[i]`"),
    ("warp-type", "if warp.only(i < 3):  # !\n    pass", "`with"),
    ("warp-type", "if Role.odd(32):  # !\n    pass", "role.contains"),
    pytest.param(
        "warp-type",
        "assert (i < 3, 'big')  # !",
        "without brackets",
        marks=pytest.mark.filterwarnings("ignore::SyntaxWarning"),
    ),
    ("warp-type", "a, b = warp.grid.thread_xyz  # !", "`a, b, _ = ...`"),
    ("warp-type", "v = 33 << [i] * 4  # !", "'int' and 'list'"),
    ("warp-type", "v = warp.sum()  # !", "`.sum(x)`"),
    ("warp-type", "v = warp.index == LaneId(0)  # !", "with a WarpId"),
    ("warp-type", "if warp.any:  # !\n    pass", "call it"),
    ("warp-type", "v = i\nif i > 0:\n    v = i.astype(f32)  # !\nout[i] = v > 0", "i32"),
    ("warp-type", "v = PerLane(0)\nfor k in wt.range(4):\n    v = (v + k).astype(i64)  # !", "i64"),
    ("warp-type", "v: PerLane[f32] = i  # !", "must hold f32"),
    ("warp-type", "v: PerLane[str] = i  # !", "not an element type"),
    ("warp-type", "s: Buffer[i32, 2] = x  # !", "dtype alone"),
    (
        "warp-type",
        "@wt.device\ndef f(w: Warp):\n    pass\n---\nf(warp.tile(4))  # !",
        "must be a Warp",
    ),
    ("warp-type", "@wt.device\ndef f(v):\n    pass\n---\nf(1, 2)  # !", "it takes (v)"),
    ("warp-unbound", "if x[i] > 3:\n    v = i\nif x[i] > 3:\n    out[i] = v  # !", "some paths"),
    ("warp-unbound", "if i > 3:\n    v = i\ni += 1\nif i > 3:\n    out[i] = v  # !", "some paths"),
    ("warp-unbound", "if i > 3:\n    v = i\nif i > 3 or i < 1:\n    u = v  # !", "same condition"),
    (
        "warp-uniform",
        "if i > 3:\n    v = i\nif i > 3:\n    u = Uniform.from_const(v)  # !",
        "broadcast",
    ),
    ("warp-unbound", "out[i] = nowhere  # !", "not defined"),
    ("warp-unbound", "out[i] = later  # !\nlater = i", "assign it earlier"),
    ("warp-unbound", "for k in wt.range(x[i]):\n    v = k\nout[i] = v  # !", "some paths"),
    (
        "warp-unbound",
        "@wt.device\ndef f(v):  # !\n    if v > 0:\n        return v\n---\nout[i] = f(i)",
        "every path",
    ),
    ("warp-range", "v = LaneId(64)  # !", "0..63"),
    ("warp-range", "v = SingleLane(i, 32)  # !", "warp.width"),
    ("warp-range", "v = warp.block.broadcast(i, 128)  # !", "0..127"),
    ("warp-range", "with warp.only(Role.even(64)):  # !\n    pass", "32 lanes"),
    ("warp-range", "for k in wt.range(0, 4, 0):  # !\n    pass", "at least 1"),
    ("warp-range", "s = warp.block.shared(f64, 30000)  # !", "smaller"),
    (
        "warp-divergent",
        "t = wt.table([[0], [1]], i32)\nr = t.row(0) if i > 3 else t.row(1)\nif r[0]:\n"
        "    warp.sync()  # !",
        "every lane",
    ),
    ("warp-dropped", "i + 1  # !", "assign the result"),
    ("warp-dropped", "warp.tile(8).sort(i)  # !", "assign the result"),
    ("warp-dropped", "import operator\n---\noperator.add(i, 1)  # !", "assign the result"),
    ("warp-divergent", "while warp.any(x[i] > 0):\n    warp.block.sync()  # !", "`block.any(p)`"),
    ("warp-type", "out[i] = 2**31 if i > 3 else 0  # !", "does not fit i32"),
    ("warp-type", "v = warp.sum(2**31 if i > 3 else 0)  # !", "`u32(1)`"),
    ("warp-dropped", "warp.sync  # !", "with brackets"),
    ("warp-dropped", "i.astype(f32)  # !", "in place"),
    ("warp-dropped", "warp.only(i > 0)  # !", "`with"),
    ("warp-dropped", "i if i > 0 else x[i]  # !", "assign the result"),
    ("warp-uniform", "v: Uniform[i32] = x[0]\nv = i  # !", "assume_uniform"),
    ("warp-uniform", "v = Uniform.from_const(i)  # !", "broadcast"),
    ("warp-uniform", "v = warp.shuffle_xor(i, i % 2)  # !", "the mask of `warp.shuffle_xor`"),
    ("warp-uniform", "v = warp.block.broadcast(i, warp.index)  # !", "shared by a warp"),
    ("warp-uniform", "v = warp.block.broadcast(i, i % 2)  # !", "through shared memory"),
    (
        "warp-uniform",
        "@wt.device\ndef f(v) -> Uniform[i32]:  # !\n    if v > 0:\n        return 1\n    return "
        "0\n---\nout[i] = f(i)",
        "which way",
    ),
    ("warp-single-lane", "out[i] = warp.reduce_sum(i)  # !", ".broadcast()"),
    ("warp-single-lane", "v = x[SingleLane(1, 0)]  # !", "an index"),
    (
        "warp-single-lane",
        "v = x[0]\nfor k in wt.range(4):\n    v += warp.reduce_sum(i)  # !",
        "SingleLane(0, 0)",
    ),
    ("warp-replicated", "out.atomic_add(0, wt.popcount(warp.ballot(i > 3)))  # !", "reduce_sum"),
    ("warp-replicated", "out.atomic_add(0, warp.reduce_sum(i).broadcast())  # !", "lane == 0"),
    ("warp-divergent", "with warp.active() as g:\n    pass\nv = g.size  # !", "inside the `with`"),
]


@pytest.mark.parametrize(("code", "case", "advice"), REFUSED)
def test_refused(code, case, advice):
    with pytest.raises(wt.CompileError) as caught:
        kernel_from(case)[2, 128](*arguments())
    error = caught.value
    assert (error.code, [error.lineno]) == (code, marked_lines(case)), str(error)
    assert advice in str(error)
    assert len(traceback.extract_tb(error.__traceback__)) == 2
    assert error.__cause__ is None and error.__suppress_context__


def test_divergence_shows_three_places_and_the_callers():
    kernel = kernel_from("""
        @wt.device
        def total(warp, v):
            if v > 9:
                return v
            return warp.sum(v)
        ---
        out[i] = total(warp, x[i])
        """)
    with pytest.raises(wt.CompileError) as caught:
        kernel[1, 32](*arguments())
    assert str(caught.value).partition(":")[2] == (
        "5: `warp.sum` needs every lane of the warp, but only some may get here [warp-divergent]\n"
        "     5 | return warp.sum(v)\n"
        "       |        ^^^^^^^^^^^\n"
        "  some lanes leave by this `return`:\n"
        "     4 | return v\n"
        "  the lanes split here:\n"
        "     3 | if v > 9:\n"
        "       |    ^^^^^\n"
        "  this value differs between lanes:\n"
        "     8 | i = warp.grid.thread\n"
        "       |     ^^^^^^^^^^^^^^^^\n"
        "  called from here:\n"
        "     9 | out[i] = total(warp, x[i])\n"
        "       |          ^^^^^^^^^^^^^^^^^\n"
        "  fix: make the call before the `return`, or keep every lane going and guard just the "
        "load,"
        " as in `x.load(i, where=i < n, other=0)`. To work with just the lanes that are here,"
        " write `with warp.active() as g:`. If all do take the same way, say so with"
        " `warp.assume_uniform(test)`; to pick whole warps, test their number, as in"
        " `if warp.index == 0:`"
    )


def test_an_error_in_the_users_own_python_keeps_its_frames():
    kernel = kernel_from("def size():\n    return {}['n']\n---\nout[i] = size()")
    with pytest.raises(wt.CompileError, match="KeyError") as caught:
        kernel[1, 32](*arguments())
    assert [frame.name for frame in traceback.extract_tb(caught.value.__cause__.__traceback__)] == [
        "size"
    ]


def test_nesting_up_to_the_limit_and_past_it():
    def chain(arms):
        return kernel_from(
            "if i < 0:\n    pass\n"
            + "".join(
                f"elif i == {n}:\n    with warp.active() as g:\n        out[i] = g.sum({n})\n"
                for n in range(arms)
            )
        )

    x, out = arguments()
    launch = chain(90)[2, 128]
    launch(x, out)
    assert out[:91].tolist() == [*range(90), 0]
    assert "while" not in launch.source(x, out).partition("__global__")[2]
    with pytest.raises(wt.CompileError, match="nested too deeply"):
        chain(150)[2, 128](x, out)


def test_a_long_expression_is_no_nesting():
    x, out = arguments()
    kernel_from("out[i] = " + " + ".join(["x[i]"] * 500))[2, 128](x, out)
    assert (out == 500 * x).all()
