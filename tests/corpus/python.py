"""Kernel bodies without collectives, which must mean what they mean in Python."""

CASES = {
    "elif chain": """
        v = x[i]
        if v < 10:
            r = v
        elif v < 50:
            r = 0
        elif v % 2:
            return
        else:
            r = -v
        out[i] = r
        """,
    "swap in a loop": """
        a, b = PerLane(0), PerLane(1)
        for _ in wt.range(x[i] % 20):
            a, b = b, a + b
        out[i] = a
        """,
    "the old value outlives the loop": """
        now = x[i]
        before = PerLane(-1)
        while now > 3:
            before = now
            now = now // 2
            if now == 6:
                break
        out[i] = 1000 * before + now
        """,
    "counter after the loop": """
        k = PerLane(-1)
        for k in wt.range(x[i], 2, -7):
            if k % 5 == 0:
                break
        out[i] = k
        """,
    "step of either sign": """
        step = x[i] % 2 * 6 - 3
        for k in wt.range(0, x[i] - 50, step):
            out[i] += k
        """,
    "changing the counter changes no iteration": """
        for k in wt.range(3):
            k += 5
            out[i] += k
        """,
    "else of a loop": """
        for d in wt.range(2, x[i]):
            if x[i] % d == 0:
                found = d
                break
        else:
            found = PerLane(-1)
        for j in range(3):
            if x[i] % 4 == j:
                break
        else:
            found += 1000
        out[i] = found
        """,
    "unrolled loop with exits": """
        total, d = PerLane(0), 16
        while d > 0:
            d //= 2
            if x[i] & d:
                continue
            total += d
            if total > 10:
                break
        out[i] = total
        """,
    "compile-time break": """
        for j in range(100):
            if j == 3:
                break
        out[i] = j
        """,
    "a loop turns run-time": """
        left = 100
        while left > 0:
            left -= x[i] + 1
            out[i] += 1
        """,
    "return from nested loops": """
        @wt.device
        def factor(n):
            a = PerLane(2)
            while True:
                for b in wt.range(2, a + 1):
                    if a * b >= n:
                        return a, b
                a += 1
        ---
        a, b = factor(x[i])
        out[i] = 100 * a + b
        """,
    "constant results": """
        @wt.device
        def sign(v, zero=0, *, flip=False):
            if v > 50:
                return -1 if flip else 1
            if v < 50:
                return 1 if flip else -1
            return zero
        ---
        out[i] = sign(x[i], flip=True) + 10 * sign(x[i], 7)
        """,
    "and, or and chains give operands": """
        v = x[i]
        out[i] = (v % 3 and v) + (v % 2 or 1000) + (5 if 10 < v <= 2 * v < 90 else 0)
        if v and not (v > 50 or 100 // v > 9):
            out[i] += 10000
        """,
    "in, any and all": """
        v = x[i]
        out[i] = 1 if v in (3, 5, 37) else 2 if v not in range(90) else 0
        if any(v % d == 0 for d in (7, 11)):
            out[i] += 10
        if all(k < x.size and x[k] > 20 for k in (i, i + 1)):
            out[i] += 100
        """,
    "walrus": """
        while (v := x[i] - out[i]) > 10 and (w := v // 2) > 6:
            out[i] += w
        out[i] += 100 * v
        """,
    "builtins": """
        items = [x[i], x[255 - i], x[i] - 50]
        out[i] = sum(items) + max(items) * min(items[0], 9) + abs(items[-1]) + len(items)
        for n, (a, b) in enumerate(zip(items, reversed(items))):
            out[i] += n * divmod(a, b * b + 1)[1] ** 2
        """,
    "lists are variables": """
        @wt.device
        def bump(bins, v):
            for b in range(len(bins)):
                if v % len(bins) == b:
                    bins[b] += v
        ---
        bins = [PerLane(0)] * 3
        alias = bins
        for k in wt.range(x[i] % 9):
            bump(bins, k)
        first, *rest = alias
        out[i] = first + 100 * rest[0] + 10000 * rest[1]
        """,
    "lists swap and are rebuilt": """
        a, b = [x[i], PerLane(1)], [PerLane(2), PerLane(3)]
        for k in wt.range(x[i] % 5):
            a, b = b, [v + k for v in a]
            a[0] += 1
        out[i] = a[0] + 3 * a[1] + 5 * b[0] + 7 * b[1]
        """,
    "nested lists": """
        grid = [[PerLane(r + c) for c in range(2)] for r in range(2)]
        for k in wt.range(x[i] % 4):
            if k != 1:
                grid[0][1] += grid[1][0] * k
            grid[1] = [v + 1 for v in grid[1]]
        out[i] = sum(v * (n + 1) for n, v in enumerate(v for row in grid for v in row))
        """,
    "a scratch list": """
        for k in wt.range(2):
            row = []
            for j in range(3):
                row.append(x[i] + j * k)
            row += [k]
            out[i] += sum(row[1:])
        """,
    "a name is reused": """
        j = t = 0.5
        for k in wt.range(x[i] % 3):
            for j in range(2):
                t = x[i] + j
                out[i] += t
        """,
    "named tuples": """
        class Best(NamedTuple):
            value: PerLane[i32]
            at: PerLane[i32]
        ---
        best = Best(PerLane(-1), PerLane(-1))
        for k in wt.range(i, i + 5):
            if x[k % 256] > best.value:
                best = best._replace(value=x[k % 256], at=k)
        out[i] = best.at
        """,
    "closures": """
        def scaled(v, by=2):
            if v > limit:
                return v
            return v * by
        limit = x[0] + 40
        twice = lambda f, v: f(f(v))
        out[i] = twice(scaled, x[i])
        """,
    "an assertion's message waits for a failure": """
        assert i < x.size, f"the next is {x[i + 1]}"
        pairs = zip([1, 2], [x[i], 4])
        out[i] = sum(a * b for a, b in pairs)
        """,
    "rows rotate": """
        rows = [[x[i], i], [i + 1, i + 2]]
        for k in wt.range(x[i] % 4):
            rows[0][1] += k
            rows = [rows[1], rows[0]]
        out[i] = rows[0][1] - 3 * rows[1][1] + rows[0][0]
        """,
    "a helper fills the caller's list, inside its own callback": """
        @wt.device
        def each(items: list[PerLane[i32]], f):
            for n in range(len(items)):
                items[n] = f(items[n])
            return sum(items)
        ---
        acc = [0, 1]
        each(acc, lambda a: each([x[i], i], lambda b: a + b))
        out[i] = acc[0] * acc[1]
        """,
    "tables": """
        WEIGHTS = {"near": 3, "far": [1, 2]}
        ---
        out[i] = x[i] * WEIGHTS["near"] + WEIGHTS["far"][1] + int(math.log2(8))
        """,
    "annotations": """
        total: PerLane[i32] = 0
        for k in wt.range(x[i] % 4):
            total += k
        out[i] = total
        """,
    "names that C++ has": """
        int, float, new, größe, 数, NULL, __x, threadIdx, wt_, t_1, errno = (
            x[i] + n for n in range(11))
        out[i] = int + float * new - größe * 数 + NULL * __x - threadIdx + wt_ * t_1 + errno  # \\
        """,
    "set and read under one condition": """
        inside = i % 3 > 0 and x[i] > 9
        if inside:
            value, pair = x[i], [i, i + 1]
        if i // (x.size - 1) == 0 and 3 < i % 7 < 6:
            other = -i
        if not inside:
            rest = 5
        for k in wt.range(x[i] % 4):
            if inside:
                value += k
                pair[1] += value
        if i // (x.size - 1) == 0 and 3 < i % 7 < 6:
            out[i] += other
        if inside and value > 20:
            out[i] += value
        out[i] += sum(pair) if inside else rest
        """,
    "a condition from a helper, and an early exit": """
        @wt.device
        def wanted(n):
            if n % 2:
                return n > 40
            return n < 90
        ---
        if wanted(i):
            v = x[i]
        if i > 3:
            w = 2 * i
            if w > 50:
                deep = -w
        if wanted(i):
            out[i] = v
        if not i > 3:
            return
        out[i] += w + (deep if w > 50 else 0)
        """,
    "builtins as arguments, and lists that Python makes": """
        import functools
        def zeros(n):
            return [[0] * 2 for _ in range(n)]
        ---
        rows = zeros(2)
        rows[0][1] = functools.reduce(max, [i, x[i], 3])
        out[i] = sum(map(min, rows[0], [9, x[i]])) + min(rows[1] + [i], default=1)
        """,
    "decorators and partials": """
        import functools
        ---
        twice = lambda f: lambda a: f(f(a))
        @twice
        @wt.device
        def step(a):
            return a + 1 if a % 2 else a * 3
        out[i] = functools.partial(lambda f, v: f(v), step)(x[i])
        """,
    "lists grow after an early exit": """
        @wt.device
        def total(v):
            parts = [v]
            if v < 10:
                return v
            parts += (v, 1)
            return sum(parts)
        ---
        seen = []
        if i > 200:
            return
        seen.append(total(x[i]))
        seen *= 2
        out[i] = sum(seen)
        """,
    "a list on one path and a tuple on another": """
        @wt.device
        def step(pair, k):
            assert isinstance(pair, tuple | list)
            return pair[1], pair[0] + k
        ---
        sums, last = [[PerLane(0)] * 2 for _ in range(2)], (i, x[i])
        for k in wt.range(x[i] % 4):
            for n in range(2):
                sums[n] = step(sums[n], k + n)
            last = [v + 1 for v in last]
        if i % 2:
            last = step(last, 3)
        a, b = last if i % 3 else sums[1]
        out[i] = a + 3 * b + 7 * sums[0][1]
        """,
    "equal objects join": """
        @wt.device
        def signed(v):
            if v > 9:
                return v, {"scale": 2}, np.arange(3)
            return -v, {"scale": 2}, np.arange(3)
        class Ids:
            last = 0
            def take(self):
                self.last += 1
                return self.last
        ---
        ids = Ids()
        take, held = (ids.take, {"ids": ids}) if i % 2 else (ids.take, {"ids": ids})
        out[i] = take() + held["ids"].take()
        v, options, steps = signed(x[i])
        for k in wt.range(v % 3):
            out[i] += v * options["scale"] + int(steps[2])
            options = {"scale": 2}
        """,
    "identities that no lane can doubt": """
        ABSENT = object()
        ---
        a, b, other = [i], [x[i]], [i]
        c = a if i > 3 else b
        tests = c is other, a is b, (i, 1) is (i, 2), (i,) is a, x[i] is ABSENT, c is c
        out[i] = c[0] + sum(test << n for n, test in enumerate(tests))
        """,
    "dicts hold values": """
        point = dict(zip("xy", [i, x[i]]))
        point["z"] = point["x"] - point["y"]
        sums = {"all": [PerLane(0)], "from": x}
        for k in wt.range(x[i] % 3):
            sums["all"][0] += max(point.values()) + sums["from"][k]
        out[i] = sums["all"][0] + (lambda x, y, z: z)(**{**point, "y": 0})
        """,
    "classes, groups and large constants": """
        import datetime, itertools
        class Base:
            @wt.device
            def apply(self, v):
                return 2 * v
        class Derived(Base):
            @wt.device
            def apply(self, v):
                return super().apply(v) + super(Derived, self).apply(1)
        GRID = np.eye(2, dtype=int)
        def squares():
            return [0] * 150_000, "done"
        ---
        items = [(1, i), (0, x[i]), (1, 3)]
        items.sort(key=lambda item: item[0])
        large, day = np.arange(200_000), datetime.timedelta(1)
        for k in wt.range(x[i] % 3):
            for key, group in itertools.groupby(items, lambda item: item[0]):
                out[i] += Derived().apply(key + sum(v for _, v in group))
            out[i] += int(large[7] + sum(GRID.flat)) + day.days + len(squares()[0])
        assert i < 256, "thread %d of %s" % (i, "all")
        """,
    "objects change where every lane passes": """
        import collections
        ---
        steps, table = iter(range(9)), {"a": 1}
        alias = table
        table |= {"a": next(steps) + 5}
        for k in wt.range(x[i] % 3):
            queue = collections.deque([1, 2, 3])
            queue.rotate()
            out[i] += queue.popleft() * alias["a"]
        for a, b in zip(steps, [x[i], i, 7]):
            if b % 2:
                break
            out[i] += a
        """,
}
