"""Random kernels that mix Python's features with run-time control flow, and their meaning.

A kernel must give in each lane what plain Python gives for that thread, or be refused.
`python -m support.random_python FIRST LAST` tries a range of seeds.
"""

import random
import sys
from collections import Counter
from types import SimpleNamespace

import numpy as np

import warptypes as wt
from support.texts import module_from

PRELUDE = """
import collections, copy, functools, heapq, itertools, operator

class P(NamedTuple):
    a: int
    b: int

class Q(NamedTuple):
    b: int
    a: int

class Tally:
    n = 0
    def step(self):
        self.n += 1
        return self.n
    @property
    def next(self):
        return self.step()

class Box:
    def __init__(self, items):
        self.items = items

def counter():
    n = 0
    def step():
        nonlocal n
        n += 1
        return n
    return step

def numbers():
    yield from range(1, 50)

def bump_first(items):
    items[0] += 1

@wt.device
def add(p, q):
    return p + q

@wt.device
def first(items):
    return items[0]

@wt.device
def reader(items):
    return lambda: items[-1]

@wt.device
def bump(items, v):
    if v % 2:
        return v
    items[0] += 1
    return 3

@wt.device
def shifted(items, n):
    for _ in wt.range(n % 3):
        items = [items[1], items[0] + 1]
    return items

@wt.device
def renew(rows, n):
    for _ in wt.range(n % 3):
        rows[0] = [rows[0][1], rows[0][0] + 1]
    return 1

@wt.device
def search(items, v):
    for n, item in enumerate(items):
        if item > v:
            return n
    return -1
"""

# For each feature: its first statements, later statements, and expressions. `{v}` is a variable,
# `{e}` an expression, `{c}` a test, `{l}` a list's name, `{n}` 0 or 1, and `{k}` a small constant.
FEATURES = {
    "lists": (
        [],
        "{l}[{n}] = {e}; {l}[{n}] += {e}; {l} = [{e}, {e}]; {l} = [z + 1 for z in {l}]; {l} = {l}; "
        "l, m = m, l; {l} = {l}[::-1]; {l}.reverse(); {l}[:] = {e}, {e}; {l} = list({l}); "
        "{l}.append({l}.pop(0)); {l} = {l} if {c} else {l}; {v} = {v} + bump({l}, {e}); "
        "{l} = shifted([{e}, {e}], {e}); {l} = ({l} + {l})[1:3]; {l} = copy.copy({l}); "
        "{l} += ({e},)\n{l}.pop(0); {v}, {v} = {l}; {l}.insert(0, {e})\n{l}.pop()",
        "{l}[{n}]; {l}[-1]; sum({l}); max({l}); first({l}); search({l}, {e}); "
        "(1 if l is m else 0); sum(p * q for p, q in zip(l, reversed(m))) % 101; "
        "(1 if any(z > {e} for z in {l}) else 0); "
        "(1 if {e} in {l} else 0); ({l} * 2)[2]; functools.reduce(add, {l}); sum(map(abs, {l}))",
    ),
    "nested lists": (
        ["g = [[a, b], [b, c]]", "row = [c, a]"],
        "g[{n}][{n}] += {e}; g[{n}] = [{e}, {e}]; g[{n}] = [z + 1 for z in g[{n}]]; row = g[{n}]; "
        "g = [g[1], g[0]]; row[{n}] = {e}; g[{n}] = {l}; g.reverse(); renew(g, {e})",
        "g[{n}][{n}]; row[{n}]; sum(z for r in g for z in r); (g[0], renew(g, {e}))[0][0]",
    ),
    "constant lists": (
        ["k = [1, 2]", "k2 = k"],
        "k[{n}] = {k}; k[{n}] = {e}; bump_first(k); heapq.heapreplace(k, {k}); k.sort(); "
        "k = [{k}, {k}]; operator.setitem(k, 0, {k}); list.reverse(k2); Box(k).items.reverse()",
        "k[{n}]; k2[0]; k.count(2); (1 if k == [1, 2] else 0); len(str(k)); (1 if 2 in k else 0); "
        "sorted(k)[0]; next(reversed(k)); len(set(k)); len(f'{{k}}'); (1 if k is k2 else 0)",
    ),
    "tuples": (
        ["t = P(a, b)", "u = (c, (a, m))"],
        "t = P({e}, {e}); t = Q({e}, {e}); t = t._replace(a={e}); u = ({e}, ({e}, u[1][1])); "
        "t = P(*{l}); u = ({e}, ({e}, {l})); t = t if {c} else P({e}, 1); u[1][1][0] += 1",
        "t.a; t[1]; u[0]; u[1][0]; u[1][1][0]; (1 if t is u else 0); t.count(a)",
    ),
    "lists or tuples": (
        ["s = [a, b]", "s2 = (c, a)", "ss = [[a, c], (b, c)]"],
        "s = ({e}, {e}); s = [z + 1 for z in s]; s2 = [{e}, {e}]; s = s2; s2 = {l}; s = tuple(s); "
        "s, s2 = s2, s; ss[{n}] = ({e}, ss[0][1]); ss[{n}] = list(s); s = ss[{n}]; ss[{n}] = {l}; "
        "s2 = s2 if {c} else {l}; {l}[{n}] += 1; {l} = [{e}, {e}]; s = s[::-1]",
        "s[{n}]; s2[{n}]; sum(s2); ss[{n}][{n}]; first(s); (1 if isinstance(s, list) else 0); "
        "(1 if s2 is l else 0); (1 if isinstance(s2, (list, tuple)) else 0)",
    ),
    "dicts": (
        ["d = {'j': 1}", "e = d", "s = slice(0, 1)", "z1 = {1}", "z2 = z1"],
        "d['j'] = {k}; d |= {{'j': {k}}}; d = {{'j': {k}}}; d.update(j={k}); e = d; z1 |= {{{k}}}; "
        "d = dict(zip(['j'], [{e}])); s = slice({e}, {k}); e['j'] += 1; z1.add({k}); "
        "d = (lambda **kw: kw)(j={e}); d = d | {{'j': {k}}}; d = {{'j': 1}}; d['j'] = {e}; "
        "d = {{'j': {e}}}; d.update(j={e}); e = dict(d); d = d if {c} else e; z1 = {{1}}",
        "(1 if d is e else 0); d['j']; e['j']; s.start; d.get('j'); sum(d.values()); len(z2); "
        "(lambda j: j)(**d)",
    ),
    "closures": (
        ["f = lambda: a", "h = functools.partial(add, b)"],
        "f = lambda: {e}; f = lambda z={e}: z; f = lambda z={l}: z[0]; f = reader({l}); "
        "h = functools.partial(add, {e}); f = functools.partial(first, {l}); "
        "f = functools.partial({l}.__getitem__, 0); h = {l}.append\nh = abs; "
        "@(lambda g: lambda z: g(g(z)))\ndef h(z):\n    return z + {v}; "
        "def h(z):\n    if z % 2:\n        return z\n    {l}[0] += 1\n    return {v}",
        "f(); h({e})",
    ),
    "iterators": (
        ["it = iter([1, 2, 3, 4, 5, 6])"],
        "it = iter({l}); it = (z + {v} for z in {l}); it = itertools.count(); it = numbers(); "
        "it = map(abs, {l}); it = itertools.cycle({l}); it = reversed({l}); "
        "it = itertools.chain({l}, it); it = itertools.tee(it)[1]; "
        "it = (z for _, z in zip('abc', it)); it = next(itertools.groupby([1, 1, 1, 2]))[1]; "
        "for z in itertools.islice(it, 3):\n    {v} += z\n    if {c}:\n        break",
        "next(it, 0); sum(itertools.islice(it, 2)); "
        "(1 if any(z > {e} for z in itertools.islice(it, 2)) else 0)",
    ),
    "objects": (
        ["o = Tally()", "q = collections.deque([1, 2, 3])", "step = counter()", "w = np.arange(3)"],
        "o = Tally(); o.step(); q.rotate(); step = counter(); step = o.step; q.append({k}); "
        "w[{n}] += 1; w[1:].fill({k}); w = w[::-1]; q = collections.deque([{k}])",
        "o.step(); o.n; o.next; q[0]; step(); len(q); int(w[1]); int(w.sum())",
    ),
    "text": (
        ["text = 'a'"],
        "text = f'{{{v}}}'; text = 'ab'; text = '%s' % {v}; text = ''.join(map(str, {l}))",
        "len(text); (1 if text == '3' else 0); (1 if text else 0)",
    ),
    "conditions": (
        ["ok = a % 2 == 0"],
        "if ok:\n    y = {e}; if b % 3 == 0:\n    y = {e}; if ok:\n    {v} += y; ok = {c}; "
        "if ok:\n    y = {e}\n{v} += 1\nif ok:\n    {v} += y; if ok:\n    y += 1; "
        "if b % 3 == 0:\n    y = {e}\n{v} += 1\nif b % 3 == 0:\n    {v} += y; "
        "if ok:\n    y = {e}\nif {c}:\n    y = {e}\nif ok:\n    {v} += y; "
        "if ok:\n    y = {e}\nfor _ in wt.range(a % 3):\n    if {c}:\n        break\n"
        "    if ok:\n        y = {e}\nif ok:\n    {v} += y; "
        "if not ok:\n    y = {e}; if ok and {c}:\n    y = {k}; "
        "if ok:\n    ys = [{e}, {e}]\nif ok:\n    ys[0] += 1\n"
        "if ok:\n    {v} += sum(ys) % 101; "
        "if ok:\n    y = {e}\nfor _ in wt.range({v} % 3):\n    if ok:\n        y += {e}\n"
        "{v} += y if ok else 0; if a > 9 and b // (a + 1) < 2:\n    y = {e}\n{v} += 1\n"
        "if a > 9 and b // (a + 1) < 2:\n    {v} += y",
        "{v}",
    ),
    "rows": (
        ["r, r2 = table.row(i), table.row(0)"],
        "r = table.row({e} % 32); r, r2 = r2, r; r = r if {c} else r2; r2 = r",
        "r[{n}]; r2[1]",
    ),
    "convergence": (
        ["j = PerLane(0)", "seen = slice(0, 0)"],
        "j += 1; seen = slice(j + 0, 0); seen = slice(0, (j + 0,)); "
        "if j > 1:\n    warp.sync(); if seen.start > 1:\n    warp.sync()",
        "j",
    ),
}


class _Writer:
    def __init__(self, seed):
        self.random = random.Random(seed)
        chosen = self.random.sample(sorted(FEATURES), self.random.choice((1, 1, 2)))
        chosen += ["lists"] * (self.random.random() < 0.4 and "lists" not in chosen)
        self.first = [line for name in chosen for line in FEATURES[name][0]]
        self.statements = [s for name in chosen for s in FEATURES[name][1].split("; ")]
        self.expressions = [e for name in chosen for e in FEATURES[name][2].split("; ")]
        # With few kinds of statement, more of the deeply nested kernels are accepted.
        self.statements = self.random.sample(self.statements, self.random.randint(2, 4))
        self.expressions = self.random.choices(self.expressions, k=3)
        self.depth = self.loops = 0

    def fill(self, template):
        choices = {"v": "abc", "l": "lm", "n": "01", "k": "12345"}

        class Fields:
            def __getitem__(_, key):
                if key in choices:
                    return self.random.choice(choices[key])
                return self.expression() if key == "e" else self.fill("{e} % 3 == {n}")

        return template.format_map(Fields())

    def expression(self):
        self.depth += 1
        basic = ["{v}", "({v} + {k})", "(({v} * {k} + {e}) % 23)"][: 2 if self.depth > 2 else 3]
        special = self.depth < 3 and self.random.random() < 0.3
        text = self.fill(self.random.choice(self.expressions if special else basic))
        self.depth -= 1
        return text

    def block(self, depth, in_loop):
        count = self.random.randint(1, 4 if depth == 0 else 3)
        return [line for _ in range(count) for line in self.statement(depth, in_loop)]

    def statement(self, depth, in_loop):
        def body(loop=True):
            return ["    " + line for line in self.block(depth + 1, loop)]

        roll = self.random.random()
        if roll < 0.1:
            word = self.random.choice(["break", "continue"] * 3 * in_loop + ["return"])
            return [self.fill("if {c}:"), "    " + word]
        if depth >= 3 or roll < 0.6:
            template = self.random.choice([*self.statements, "{v} = ({v} + {e}) % 101"])
            return self.fill(template).split("\n")
        if roll < 0.75:
            otherwise = ["else:", *body(in_loop)] if self.random.random() < 0.4 else []
            return [self.fill("if {c}:"), *body(in_loop), *otherwise]
        if roll < 0.94:
            heads = "for _ in wt.range({v} % 4):", "for _ in range(2):", "for {v} in {l}:"
            return [self.fill(self.random.choices(heads, (3, 1, 1))[0]), *body()]
        self.loops += 1
        n = f"n{self.loops}"
        leave = [f"    if {n} > i % 3:", "        break"]
        inside = body(False)
        return [f"{n} = PerLane(0)", "while True:", f"    {n} += 1", *inside, *leave]


def random_text(seed):
    writer = _Writer(seed)
    lines = ["i = warp.lane", "a, b, c = x[i], x[31 - i], i + 1", "l, m = [a, b], [c, a]"]
    lines += writer.first + writer.block(0, False)
    shown = writer.random.sample(writer.expressions, min(2, len(writer.expressions)))
    for n, template in enumerate(["a + 3 * b + 7 * c", *shown]):
        lines.append(f"out[i, {n}] = {writer.fill(template)}")
    return "@wt.kernel\ndef k(warp, x, table, out):\n" + "".join(f"    {s}\n" for s in lines)


class _Table(list):
    row = list.__getitem__


def _in_python(text, x, table):
    """Each thread's results, and the lines at which it waits for the others."""
    same = SimpleNamespace(kernel=lambda f: f, device=lambda f: f, range=range)
    function = module_from(PRELUDE + text, wt=same, PerLane=int)["k"]
    out, waits = {}, [[] for _ in range(32)]
    for lane in range(32):

        def sync(lane=lane):
            waits[lane].append(sys._getframe(1).f_lineno)

        function(SimpleNamespace(lane=lane, sync=sync), x.tolist(), _Table(table.tolist()), out)
    results = np.zeros((32, 3), np.int32)
    for place, value in out.items():
        results[place] = (value + 2**31) % 2**32 - 2**31
    return results, waits


_INTERNAL_ERRORS = AssertionError | KeyError | ValueError
_PRELUDE_NAMES = module_from(PRELUDE)


def verdict(seed):
    """The code of the refusal, or "right". Raises AssertionError for any other outcome."""
    text = random_text(seed)
    x, table = np.arange(32, dtype=np.int32) * 37 % 29, np.arange(64, dtype=np.int32).reshape(32, 2)
    out = np.zeros((32, 3), np.int32)
    try:
        module_from(text, **_PRELUDE_NAMES)["k"][1, 32](x, table, out)
    except wt.CompileError as error:
        ours = error.code != "warp-unbound" and isinstance(error.__context__, _INTERNAL_ERRORS)
        assert not ours, f"seed {seed} breaks the compiler:\n{text}{error}"
        return error.code
    try:
        want, waits = _in_python(text, x, table)
    except Exception as error:
        raise AssertionError(
            f"seed {seed} is accepted, but is not valid Python:\n{text}"
        ) from error
    assert (out == want).all(), f"seed {seed} is silently wrong:\n{text}"
    assert waits == [waits[0]] * 32, f"seed {seed} has a divergent sync:\n{text}"
    return "right"


if __name__ == "__main__":
    tally = Counter()
    for seed in range(*map(int, sys.argv[1:])):
        try:
            tally[verdict(seed)] += 1
        except Exception as error:
            tally["FAILED"] += 1
            print(seed, repr(error) if not isinstance(error, AssertionError) else error)
    print(dict(tally))
