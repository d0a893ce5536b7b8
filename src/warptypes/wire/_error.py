"""The one error that `wire` raises."""

from warptypes._core.errors import WarpError


class WireError(WarpError, ValueError):
    """Data that cannot be written or read exactly. Its `code` is `"wire"`."""

    __module__ = "warptypes.wire"

    def __init__(self, cause: str, fix: str = "") -> None:
        super().__init__("wire", cause, fix)
