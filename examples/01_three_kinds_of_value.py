"""The three kinds of value.

A warp is 32 lanes that run each line together. A value's type says which lanes have it:

    PerLane      each lane has its own
    Uniform      all lanes have the same one
    SingleLane   one lane has it, and the others have nothing

They work at the prompt too, so this lesson needs no kernel.
"""

import numpy as np

import warptypes as wt
from warptypes import LaneId, PerLane, Warp, f32

warp = Warp(32)
data = np.arange(32, dtype=f32)

x = PerLane(data)
print("x            ", x)
assert x.get(LaneId(5)) == data[5]

# A collective combines the lanes. `sum` hands its answer to all of them.
mean = warp.sum(x) / 32
print("mean         ", mean)
assert mean.get() == data.mean()

# A Uniform goes wherever a PerLane does, and the mix is a PerLane.
print("x - mean     ", x - mean)
np.testing.assert_array_equal((x - mean).get(), data - data.mean())

# `reduce_max` leaves its answer in lane 0, which is enough to store it.
largest = warp.reduce_max(x)
print("largest      ", largest)
assert largest.get() == data.max()

# The other lanes do not have it. In CUDA they would go on with a partial result.
try:
    print(x / largest)  # type: ignore[arg-type]
except wt.WarpError as error:
    print(f"\n{error}\n")
else:
    raise SystemExit("the bug was not caught")

scaled = x / largest.broadcast()
print("x / largest  ", scaled)
np.testing.assert_array_equal(scaled.get(), data / data.max())
