"""What each bug's script does when it is run."""

from collections.abc import Callable

import warptypes as wt


def show(
    check: Callable[[wt.Kernel[...]], None], broken: wt.Kernel[...], fixed: wt.Kernel[...]
) -> None:
    """`check` launches a kernel, and compares what it did with NumPy."""
    try:
        check(broken)
    except wt.WarpError as error:
        print(error)
    else:
        raise SystemExit("the bug was not caught")
    check(fixed)
    print("\nThe fixed kernel agrees with NumPy.")
