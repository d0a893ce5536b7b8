"""Taking tuples and NamedTuples apart, and putting them together again."""

from collections import namedtuple

from warptypes._core.aggregates import LEAF, flatten, leaf_names, map_leaves, unflatten

Pair = namedtuple("Pair", "key value")


def test_a_nested_aggregate_comes_back_with_its_classes():
    leaves, structure = flatten((1, Pair(2, (3, [4])), ()))
    assert leaves == [1, 2, 3, [4]]
    assert repr(unflatten(structure, "abcd")) == "('a', Pair(key='b', value=('c', 'd')), ())"
    assert list(leaf_names(structure, "x")) == [
        "x[0]",
        "x[1].key",
        "x[1].value[0]",
        "x[1].value[1]",
    ]


def test_structures_differ_by_class():
    assert flatten(Pair(1, 2))[1] != flatten((1, 2))[1] == flatten((3, 4))[1]


def test_anything_else_is_one_leaf():
    assert flatten([1, 2]) == ([[1, 2]], LEAF)
    assert map_leaves(abs, -1) == 1
