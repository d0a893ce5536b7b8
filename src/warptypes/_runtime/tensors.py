"""All that knows torch. It is never imported here: whoever has a tensor has imported it."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any, TypeVar

from .._backends.cuda.arguments import View
from .._core.errors import LaunchError, WarpError, user_facing
from .._core.scalars import ALL_NAMES, DTYPES, DType
from .memory import COPY, Exported

_Class = TypeVar("_Class", bound=type)
_BY_TORCH_NAME = {f"torch.{dtype.name}": dtype for dtype in DTYPES}


def is_tensor(value: object) -> bool:
    return isinstance(value, getattr(sys.modules.get("torch"), "Tensor", ()))


def from_torch_dtype(dtype: object) -> DType | None:
    return _BY_TORCH_NAME.get(str(dtype))


def dtype_of_tensor(tensor: Any) -> DType | None:
    return from_torch_dtype(tensor.dtype)


def from_tensor(tensor: Any, name: str) -> Exported:
    """Its data, whether or not it requires a gradient."""
    dtype = dtype_of_tensor(tensor)
    if dtype is None:
        raise LaunchError(
            f"`{name}` has dtype {tensor.dtype}, which kernels do not have",
            f"convert it to one of {ALL_NAMES}",
        )
    if tensor.layout != sys.modules["torch"].strided or tensor.is_nested:
        raise LaunchError(
            f"`{name}` is a sparse or nested tensor", "pass the dense tensors that it is made of"
        )
    unwritable = ""
    if tensor.is_neg():  # its memory holds the negatives of its values
        tensor, unwritable = tensor.detach().resolve_neg(), COPY
    pointer, size = _pointer(tensor, name), dtype.itemsize
    view = View(pointer, tuple(tensor.shape), tuple(s * size for s in tensor.stride()), size)
    device = gpu_of(tensor, name)
    stream = None if device is None else stream_getter()(device)
    return Exported(view, dtype, device, tensor, unwritable, stream)


def tensor_over(array: Any, dtype: Any) -> Any:
    """A CPU tensor of a torch `dtype` over a NumPy array. NumPy cannot hand over bf16 or fp8."""
    return sys.modules["torch"].from_numpy(array.view(f"i{array.itemsize}")).view(dtype)


def _pointer(tensor: Any, name: str) -> int:
    try:
        # The storage of a fake tensor is on the meta device, whatever the tensor claims.
        pointer: int = 0 if tensor.untyped_storage().device.type == "meta" else tensor.data_ptr()
    except (NotImplementedError, RuntimeError):
        pointer = 0
    if not pointer and tensor.numel():
        raise LaunchError(
            f"`{name}` is a tensor with no memory of its own: a meta, fake or distributed one, or "
            "one inside a torch.func transform",
            "launch inside a `torch.library.custom_op`, which is given real tensors",
        )
    return pointer


def gpu_of(tensor: Any, name: str) -> int | None:
    device = tensor.device
    if device.type not in ("cpu", "cuda"):
        raise LaunchError(
            f"`{name}` is on the device {device}, which is not CUDA, ROCm or the host",
            f"pass `{name}.cpu()` to run on the simulator",
        )
    return int(device.index) if device.type == "cuda" else None


def stream_getter() -> Callable[[int], int]:
    """Gives the handle of torch's current stream on a GPU."""
    torch = sys.modules["torch"]
    # The private call is the one that Triton and Inductor make; it builds no Stream object.
    return getattr(torch._C, "_cuda_getCurrentRawStream", None) or (
        lambda device: torch.cuda.current_stream(device).cuda_stream
    )


def autograd_records(tensor: Any) -> bool:
    return bool(tensor.requires_grad and sys.modules["torch"].is_grad_enabled())


def mark_written(tensors: Sequence[Any]) -> None:
    """Let autograd notice, if it has saved one of them for the backward pass."""
    for tensor in tensors:
        sys.modules["torch"].autograd.graph.increment_version(tensor)


def untraced(*names: str) -> Callable[[_Class], _Class]:
    """Make these methods of a class graph breaks to `torch.compile`, which cannot trace them.

    Loading torch's compiler takes seconds, so they are marked only once someone else has.
    They also become `user_facing`.
    """

    def decorate(cls: _Class) -> _Class:
        for name in names:
            method = getattr(cls, name)
            entry = _watching(method)
            setattr(cls, name, entry)
            _WATCHED.append((cls, name, entry, method))
        return cls

    return decorate


_WATCHED: list[tuple[type, str, object, Callable[..., Any]]] = []


def _watching(method: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(method)
    def entry(*args: Any, **kwargs: Any) -> Any:
        if "torch._dynamo" in sys.modules:
            return sys.modules["torch"].compiler.disable(_mark_and_call)(method, args, kwargs)
        try:
            return method(*args, **kwargs)
        except WarpError as error:  # as `user_facing` does, without the cost of another call
            raise error.with_traceback(None) from error.__cause__

    return entry


def _mark_and_call(method: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    for cls, name, entry, original in _WATCHED:
        if getattr(cls, name) is entry:
            setattr(cls, name, sys.modules["torch"].compiler.disable(user_facing(original)))
    return user_facing(method)(*args, **kwargs)
