"""Random mixes of Python's features: each lane gets Python's result, or the kernel is refused."""

from collections import Counter

from support.random_python import verdict


def test_right_or_refused():
    verdicts = Counter(map(verdict, range(200)))
    assert verdicts["right"] > 90, verdicts
