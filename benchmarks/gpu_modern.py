"""The jobs of benchmarks/gpu.py that hold examples/modern against torch, cuBLAS and SDPA."""

import runpy
from collections.abc import Iterator
from pathlib import Path

from gpu_report import OURS, Job, Target

_EXAMPLES = Path(__file__).resolve().parents[1] / "examples" / "modern"


def _job(name, share, ours, torchs, moved, tolerance) -> Job:
    """The answer is torch's, and each is checked before it is timed."""
    answer = torchs().float().cpu().numpy()
    calls = {OURS: ours, "torch": torchs}
    return Job(name, (Target("torch", share),), answer, moved, calls, tolerance, tolerance)


def jobs(torch, device: str, side: int) -> Iterator[Job]:
    """`side` is the length of a row and the number of rows, a multiple of 64."""
    flash_attention, fp8_quantize, gemm, moe_top_k, rmsnorm = (
        runpy.run_path(str(_EXAMPLES / f"{name}.py"))["run"]
        for name in ("flash_attention", "fp8_quantize", "gemm", "moe_top_k", "rmsnorm")
    )
    functional, generator = torch.nn.functional, torch.Generator().manual_seed(0)

    def normal(*shape):
        return torch.randn(shape, generator=generator).to(device, torch.bfloat16)

    def empty(*shape, dtype=torch.bfloat16):
        return torch.empty(shape, dtype=dtype, device=device)

    def giving(result, run, *args):
        return lambda: (run(*args), result)[1]

    x, y, out, weight = normal(side, side), normal(side, side), empty(side, side), normal(side)
    zeros = torch.zeros_like(x)  # so that every call finds the residual as it was
    yield _job(
        f"add and RMSNorm, rows of {side}",
        1,
        giving(out, rmsnorm, zeros, x, weight, out),
        lambda: functional.rms_norm(x.add_(zeros), (side,), weight, 1e-6),
        4 * x.nbytes,
        2**-6,
    )

    def quantized():
        wide = x.float()
        return (wide * (448 / wide.abs().amax(1, keepdim=True))).to(torch.float8_e4m3fn)

    narrow, scales = empty(side, side, dtype=torch.float8_e4m3fn), empty(side, dtype=torch.float32)
    ours = giving(narrow, fp8_quantize, x, narrow.view(torch.uint8), scales)
    yield _job(f"fp8 by rows of {side}", 1, ours, quantized, x.nbytes + narrow.nbytes, 2**-3)

    scores = x.view(-1, 64)
    weights, chosen = (empty(len(scores), 8, dtype=t) for t in (torch.float32, torch.int32))
    yield _job(
        "top 8 of 64 experts",
        1,
        giving(weights, moe_top_k, scores, weights, chosen),
        lambda: scores.topk(8).values.softmax(1, dtype=torch.float32),
        scores.nbytes + 2 * weights.nbytes,
        1e-4,
    )

    y /= side**0.5
    ours = giving(out, gemm, x, y, out)
    yield _job(f"bf16 GEMM, {side} cubed", 0.8, ours, lambda: x @ y.T, 3 * x.nbytes, 2**-6)

    q, k, v = normal(3, side // 64, side, 64)
    heads = empty(*q.shape)
    yield _job(
        f"causal attention, {side} tokens",
        0.8,
        giving(heads, flash_attention, q, k, v, heads, True),
        lambda: functional.scaled_dot_product_attention(q[None], k[None], v[None], is_causal=True)[
            0
        ],
        4 * q.nbytes,
        2**-6,
    )
