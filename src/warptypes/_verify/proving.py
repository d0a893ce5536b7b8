"""`wt.prove`."""

from __future__ import annotations

from collections.abc import Iterable
from numbers import Real
from typing import Any, Literal

from .._core.errors import LaunchError, user_facing
from .._ir.nodes import Array, Program
from .._prove import prover
from .._prove.launches import Call
from .._prove.solver import Deadline, find_z3
from .._runtime.arrays import ArrayArg
from .._runtime.launch import Launch, configured
from .._runtime.parameters import Binding
from .counterexamples import Confirmation
from .proof import Proof


@user_facing
def prove(
    launch: Launch[...],
    /,
    *args: Any,
    sizes: Literal["any", "given"] = "any",
    timeout: float = 30,
    zeroed: str | Iterable[str] = (),
    **kwargs: Any,
) -> Proof:
    """Prove that no launch like this one can race, leave an array or fail a check.

    The call fixes the block's shape, the grid's rank, the width, dtypes, ranks, constants and which
    arguments are one array. The proof covers all contents, launch scalars and schedules that meet
    the kernel's `wt.require` lines, and all extents and grid sizes unless `sizes="given"`. The
    arguments are left untouched, and may be `wt.like`.

    `zeroed` names arrays, such as counters and flags, that every launch will start with zeros in.
    After `timeout` seconds the verdict is "unknown". It needs `warptypes[prove]`.
    """
    launch = configured(launch, "wt.prove")
    if not isinstance(sizes, str) or sizes not in ("any", "given"):
        raise LaunchError(f"sizes={sizes!r} is unknown", 'use "any" or "given"')
    if isinstance(timeout, bool) or not isinstance(timeout, Real) or not timeout > 0:
        raise LaunchError(f"timeout={timeout!r} is no number of seconds", "give a positive number")
    deadline, z3 = Deadline(float(timeout)), find_z3()
    binding = launch._bind(args, kwargs)
    call = call_of(launch, binding, sizes == "any", zeroed)
    confirm = Confirmation(launch, binding, call, deadline)
    outcome = prover.prove(call, z3, deadline, confirm)
    return Proof(call, binding, outcome, confirm.found, float(timeout))


def call_of(
    launch: Launch[...], binding: Binding, any_sizes: bool, zeroed: str | Iterable[str] = ()
) -> Call:
    """Raises LaunchError if the call itself breaks a requirement."""
    variant = launch._variant(binding)
    launch._require(variant, binding)
    if not any_sizes and 0 in launch._grid:
        raise LaunchError(
            "this launch has no blocks, so a proof for its sizes would say nothing",
            'give it some blocks, or leave out `sizes="given"`',
        )
    return Call(
        variant.analysed,
        launch._grid,
        launch._grid_rank,
        [arg.view.shape if isinstance(arg, ArrayArg) else arg for arg in binding.args],
        any_sizes,
        launch._kernel._variants.parameters.warp_name,
        frozenset(_arrays_named(zeroed, variant.analysed, binding)),
    )


def _arrays_named(names: str | Iterable[str], program: Program, binding: Binding) -> list[Array]:
    params = {name: program.params[place] for name, place in binding.places.items()}
    arrays = {name: param for name, param in params.items() if isinstance(param, Array)}
    wanted = list(names) if isinstance(names, list | tuple | set | frozenset) else [names]
    for name in wanted:
        if not isinstance(name, str) or name not in arrays:
            shown = repr(name) if isinstance(name, str) else f"a {type(name).__name__}"
            raise LaunchError(
                f"`zeroed` takes names of {program.name}'s arrays, but is given {shown}",
                f"use some of {', '.join(map(repr, arrays))}",
            )
    return [arrays[str(name)] for name in wanted]
