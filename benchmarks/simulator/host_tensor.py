"""A NumPy array that Triton's interpreter takes for a tensor."""

COPYING = "untyped_storage cpu new_empty set_ copy_ storage_offset size stride".split()


class HostTensor:
    """What the interpreter asks of a tensor, without torch. Its copies to and fro are no-ops."""

    def __init__(self, array):
        self.dtype, self.data_ptr = array.dtype, lambda: array.ctypes.data

    def __getattr__(self, name):
        if name not in COPYING:
            raise AttributeError(name)
        return lambda *args, **kwargs: self
