"""The f16 product that both simulators run: its data, its check, and how it is timed."""

import time

import numpy as np

SIZE = 512


def seconds(launch):
    """CPU seconds, in the best of three runs."""
    a, b = np.random.default_rng(0).normal(size=(2, SIZE, SIZE)).astype(np.float16)
    expected, times = a.astype(np.float32) @ b.astype(np.float32).T, []
    for _ in range(3):
        c = np.zeros_like(a)
        start = time.process_time()
        launch(a, b, c)
        times.append(time.process_time() - start)
        np.testing.assert_allclose(c, expected, rtol=2e-3, atol=1e-3)
    return min(times)
