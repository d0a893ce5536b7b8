"""What the uniformity analysis knows of an operation's algebra."""

from enum import Enum, auto


class Form(Enum):
    """How a result follows from its operands, where that tells more than their uniformity."""

    OTHER = auto()
    COPY = auto()
    ID = auto()  # a thread or lane id, which counts up over the level `scope`
    ADD = auto()
    SUBTRACT = auto()
    MULTIPLY = auto()
    DIVIDE = auto()
    REMAINDER = auto()
    REDUCTION = auto()  # a sum, count or ballot
    SHARE = auto()  # a broadcast, or a ballot's popcount: a reduction result stays one
