"""A fused kernel as a torch custom op, with a backward pass: `softmax(scores * scale + bias)`.

It needs torch. CPU tensors run in the simulator, so `gradcheck` tests both kernels on a laptop.
CUDA tensors run on torch's current stream.
"""

import math
from typing import Any, TypeVar

import torch
from torch import Tensor

import warptypes as wt
from warptypes import Buffer, PerLane, Uniform, Warp

T = TypeVar("T", wt.f32, wt.f64)
THREADS = 128  # a warp takes a row at a time


@wt.kernel
def forward(
    warp: Warp, scores: Buffer[T], bias: Buffer[T], scale: Uniform[T], out: Buffer[T]
) -> None:
    rows, columns = scores.shape
    for row in wt.range(warp.grid.warp, rows, warp.grid.warps):
        highest = PerLane(-math.inf).astype(scores.dtype)
        for c in wt.range(warp.lane, columns, warp.width):
            highest = wt.maximum(highest, scores[row, c] * scale + bias[c])
        peak = warp.max(highest)

        part = PerLane(0).astype(scores.dtype)
        for c in wt.range(warp.lane, columns, warp.width):
            part += wt.exp(scores[row, c] * scale + bias[c] - peak)
        total = warp.sum(part)

        for c in wt.range(warp.lane, columns, warp.width):
            out[row, c] = wt.exp(scores[row, c] * scale + bias[c] - peak) / total


@wt.kernel
def backward(warp: Warp, y: Buffer[T], grad_y: Buffer[T], grad_logits: Buffer[T]) -> None:
    rows, columns = y.shape
    for row in wt.range(warp.grid.warp, rows, warp.grid.warps):
        part = PerLane(0).astype(y.dtype)
        for c in wt.range(warp.lane, columns, warp.width):
            part += y[row, c] * grad_y[row, c]
        mean = warp.sum(part)

        for c in wt.range(warp.lane, columns, warp.width):
            grad_logits[row, c] = y[row, c] * (grad_y[row, c] - mean)


def blocks_for(x: Tensor) -> int:
    return math.ceil(len(x) * 32 / THREADS)


@torch.library.custom_op("example::scaled_softmax", mutates_args=())
def scaled_softmax(scores: Tensor, bias: Tensor, scale: float) -> Tensor:
    out = scores.new_empty(scores.shape)
    forward[blocks_for(scores), THREADS](scores, bias, scale, wt.output(out))
    return out


# The backward kernel is an op too, as `torch.compile` traces the backward pass with fake tensors.
@torch.library.custom_op("example::softmax_backward", mutates_args=())
def softmax_backward(y: Tensor, grad_y: Tensor) -> Tensor:
    grad_logits = y.new_empty(y.shape)
    backward[blocks_for(y), THREADS](y, grad_y, wt.output(grad_logits))
    return grad_logits


def shaped_like_the_first(x: Tensor, *others: object) -> Tensor:
    return x.new_empty(x.shape)


def save(ctx: Any, inputs: tuple[Tensor, Tensor, float], output: Tensor) -> None:
    ctx.save_for_backward(output)
    ctx.scale = inputs[2]


def gradients(ctx: Any, grad_y: Tensor) -> tuple[Tensor, Tensor, None]:
    grad_logits = softmax_backward(ctx.saved_tensors[0], grad_y)
    return grad_logits * ctx.scale, grad_logits.sum(0), None


scaled_softmax.register_fake(shaped_like_the_first)
softmax_backward.register_fake(shaped_like_the_first)
scaled_softmax.register_autograd(gradients, setup_context=save)


if __name__ == "__main__":
    device = "cuda" if torch.cuda.is_available() and wt.gpu_available() else "cpu"
    generator = torch.Generator().manual_seed(0)
    scores, bias = (
        torch.randn(shape, dtype=torch.float64, generator=generator).to(device).requires_grad_()
        for shape in ((3, 37), (37,))
    )
    expected = torch.softmax(scores * 0.125 + bias, dim=1)

    torch.testing.assert_close(scaled_softmax(scores, bias, 0.125), expected)
    assert torch.autograd.gradcheck(lambda s, b: scaled_softmax(s, b, 0.125), (scores, bias))
    compiled = torch.compile(scaled_softmax, fullgraph=True, backend="aot_eager")
    torch.testing.assert_close(compiled(scores, bias, 0.125), expected)
    print(f"On the {device}, the op matches torch.softmax, passes gradcheck and compiles.")
