"""Kernels written in PTX, for the tests of the mock device itself. They need no compiler."""

import tempfile

import numpy as np

# Registers: `i` is the thread's index, `in` and `out` are the arrays, and `s` is shared memory.
TEMPLATE = """
.version 8.0
.target sm_80
.address_size 64
.extern .shared .align 16 .b8 s[];
{declarations}
.visible .entry k(.param .u64 p0, .param .u64 p1)
{{
  .reg .pred p, q;
  .reg .b32 i, lane, r<16>;
  .reg .b64 in, out, a, b, c, d, e;
  ld.param.u64 in, [p0];
  ld.param.u64 out, [p1];
  mad.lo.u32 i, %ctaid.x, %ntid.x, %tid.x;
  mov.u32 lane, %laneid;
  {body}
}}
"""


def kernel(body, declarations=""):
    import cupy

    with tempfile.NamedTemporaryFile("w", suffix=".ptx") as file:
        file.write(TEMPLATE.format(body=body, declarations=declarations))
        file.flush()
        return cupy.RawModule(path=file.name).get_function("k")


def run(body, given=None, *, threads=32, blocks=1, words=1, shared=1024, declarations=""):
    """Each thread's `words` results. `in` and `out` point at the thread's own row."""
    import cupy

    count = threads * blocks
    given = np.zeros(count, np.uint32) if given is None else np.ascontiguousarray(given)
    start = (
        f"mad.wide.u32 in, i, {given.nbytes // count}, in; mad.wide.u32 out, i, {4 * words}, out;"
    )
    out = cupy.zeros((count, words), np.uint32)
    arguments = cupy.asarray(given.view(np.uint8)), out
    kernel(start + body, declarations)((blocks,), (threads,), arguments, shared_mem=shared)
    return out.get()


def evaluate(opcode, *operands):
    """The 64 bits of `opcode d, a, b, c` for each element. Operands are given by their bits."""
    columns = [np.asarray(operand) for operand in np.broadcast_arrays(*operands)]
    table = np.stack([c.view(f"u{c.itemsize}").astype(np.uint64).ravel() for c in columns], axis=1)
    padded = np.resize(table, (-(-len(table) // 256) * 256, len(columns)))
    names = "abce"[: len(columns)]
    loads = "".join(f"ld.u64 {name}, [in+{8 * n}];" for n, name in enumerate(names))
    body = f"{loads} {opcode} d, {', '.join(names)}; st.u64 [out], d;"
    results = run(body, padded, threads=256, blocks=len(padded) // 256, words=2)
    return results.view(np.uint64)[: len(table), 0].reshape(columns[0].shape)
