"""The order of the passes. Start reading here.

The front end's program goes through `analyze`, where the prover takes it, and `to_primitives`.
From there it goes through `for_simulator`, or through `for_gpu` and then `for_layouts`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import TypeAlias

from .._analysis.convergence import check_convergence
from .._ir.layouts import Layout
from .._ir.nodes import Array, Program
from .._ir.targets import refuse_nvidia_only
from .addresses import to_offsets
from .checked import insert_checks
from .emulate import emulate
from .expand import expand
from .guarded_vectors import pack_guarded_vectors
from .lockstep import involves_others, lockstep, serves_a_group
from .owners import give_loads_to_owners
from .pack_halves import pack_halves
from .padding import pad_last_warp, without_padding
from .pair import pair_lanes
from .prune import matters_in_simulator, matters_on_gpu, prune
from .traps import add_traps
from .widen import widen_narrow_floats

Pass: TypeAlias = Callable[[Program], Program]

# Each is shown the program after every pass. The tests put the verifier here.
inspectors: list[Callable[[Program], None]] = []
_drop_unused = partial(prune, matters=matters_on_gpu)


def _run(program: Program, passes: Iterable[Pass]) -> Program:
    for step in passes:
        program = step(program)
        for inspect in inspectors:
            inspect(program)
    return program


def analyze(program: Program) -> Program:
    """Check convergence, and mark what is uniform. The program keeps the user's operations."""
    check_convergence(program)
    return _run(program, [give_loads_to_owners])


def to_primitives(program: Program, traced: bool = False) -> Program:
    """An analyzed program, in the few operations that both back ends start from."""
    return _run(program, [add_traps, partial(expand, traced=traced), pad_last_warp])


def for_simulator(program: Program) -> Program:
    return _run(
        program, [partial(emulate, asynchronous=True), partial(prune, matters=matters_in_simulator)]
    )


def for_gpu(program: Program, lanes: int, nvidia: bool) -> Program:
    """Shaped for hardware whose warp has `lanes` lanes. Only a checked one keeps its checks."""
    passes: list[Pass] = [partial(without_padding, step=insert_checks)]
    if not nvidia:
        refuse_nvidia_only(program)
    if not nvidia or program.width > lanes:  # a thread with two lanes would close each batch twice
        passes.append(partial(emulate, asynchronous=False))
    converge: Pass = partial(lockstep, is_convergent=involves_others)
    if program.width > lanes:
        converge = pair_lanes
    elif nvidia:
        converge = partial(without_padding, step=partial(lockstep, is_convergent=serves_a_group))
    narrow = widen_narrow_floats, pack_halves, pack_guarded_vectors
    passes += [_drop_unused, converge, *narrow, _drop_unused]
    return _run(program, passes)


def for_layouts(program: Program, layouts: Mapping[Array, Layout]) -> Program:
    """The last step before C++, taken once for each set of the arguments' layouts."""
    return _run(program, [partial(to_offsets, layouts=layouts), _drop_unused])
