"""Two ways to find the nearest of (N, 9) keys: exactly, or at a cost that barely depends on N.

Both give, for (M, 9) queries, (M, 10) squared distances and indices, nearest first.
"""

from typing import NamedTuple

import numpy as np
import scipy
from numba import uint32, uint64
from numpy.typing import NDArray

from sr_engine.arrays import Floats, Ints
from sr_engine.compute import compiled, inlined

NEIGHBOURS, DIMENSIONS = 10, 9
_LEAF, _VISITS = 64, 8  # keys in a leaf, and leaves that a query looks at
_COMPARED = _LEAF * _VISITS  # a power of two
_ABOVE_PLACE = -_COMPARED  # a mask of the bits that a place among those does not use
_MOST_BRANCHES = _VISITS * 32  # each visit passes one on each level of the tree
_JITTER = 1e-4


class ExactSearch:
    def __init__(self, keys: Floats) -> None:
        # Flat areas give the same patch many times, and this tree cannot split those.
        keys = keys + np.random.default_rng(0).normal(0, _JITTER, keys.shape)
        self._tree = scipy.spatial.KDTree(keys, leafsize=24, balanced_tree=False)

    def nearest(self, queries: Floats) -> tuple[Floats, Ints]:
        distances, indices = self._tree.query(queries, NEIGHBOURS)
        return (distances**2).astype(np.float32), indices


class _Tree(NamedTuple):
    """Node 0 is the root, and the children of node n are 2n + 1 and 2n + 2. Leaves come last."""

    axes: Ints
    cuts: Floats
    """Where each inner node divides its axis."""
    keys: Floats
    """(leaves, 9, keys in a leaf), with infinity in unused places."""
    indices: Ints
    """(leaves, keys in a leaf)."""


class BestBinFirst:
    """A k-d tree of which a query sees only the few nearest leaves (Beis and Lowe 1997)."""

    def __init__(self, keys: Floats) -> None:
        self._tree = _build(keys)

    def nearest(self, queries: Floats) -> tuple[Floats, Ints]:
        return _search(self._tree, queries)


def _build(keys: Floats) -> _Tree:
    """Divide each node along its widest axis, where that leaves every leaf but one full."""
    leaves = -(-len(keys) // _LEAF)
    inner = leaves - 1
    room = np.full(inner + leaves, _LEAF)
    for node in reversed(range(inner)):
        room[node] = room[2 * node + 1] + room[2 * node + 2]
    tree = _Tree(
        axes=np.zeros(inner, np.int64),
        cuts=np.zeros(inner, np.float32),
        keys=np.full((leaves, DIMENSIONS, _LEAF), np.inf, np.float32),
        indices=np.zeros((leaves, _LEAF), np.int32),
    )
    members = {0: np.arange(len(keys))}
    for node in range(inner):
        own, left = members.pop(node), room[2 * node + 1]
        sample = keys[own[:: len(own) // _LEAF]]
        axis = sample.var(axis=0).argmax()
        own = own[keys[own, axis].argpartition((left - 1, left))]
        tree.axes[node], tree.cuts[node] = axis, keys[own[left - 1 : left + 1], axis].mean()
        members[2 * node + 1], members[2 * node + 2] = own[:left], own[left:]
    for node, own in members.items():
        tree.keys[node - inner, :, : len(own)] = keys[own].T
        tree.indices[node - inner, : len(own)] = own
    return tree


@compiled
def _search(tree: _Tree, queries: Floats) -> tuple[Floats, Ints]:
    squares = np.empty((len(queries), NEIGHBOURS), np.float32)
    indices = np.empty((len(queries), NEIGHBOURS), np.int64)
    leaves = np.empty(min(_VISITS, len(tree.keys)), np.int64)
    branches, gaps = np.empty(_MOST_BRANCHES, np.int64), np.empty(_MOST_BRANCHES, np.float32)
    compared = np.full(_COMPARED, np.inf, np.float32)
    bits, ranks = compared.view(np.uint32), np.empty(_COMPARED, np.uint32)
    places = np.empty(NEIGHBOURS, np.int64)
    for n in range(len(queries)):
        query = queries[n]
        _nearest_leaves(tree, query, branches, gaps, leaves)
        _compare(tree.keys, leaves, query, compared)
        _least(bits, ranks, places)
        for k, place in enumerate(places):
            squares[n, k] = compared[place]
            indices[n, k] = tree.indices[leaves[place // _LEAF], place % _LEAF]
    return squares, indices


@inlined
def _nearest_leaves(tree: _Tree, query: Floats, branches: Ints, gaps: Floats, leaves: Ints) -> None:
    """Fill `leaves`, going down each time from the nearest of the branches not yet taken.

    `branches` and `gaps` are scratch space for those and their squared distances.
    """
    inner, count = len(tree.cuts), 1
    branches[0], gaps[0] = 0, 0
    for visit in range(len(leaves)):
        nearest, gap = 0, gaps[0]
        for k in range(1, count):
            if gaps[k] < gap:
                nearest, gap = k, gaps[k]
        node, count = branches[nearest], count - 1
        branches[nearest], gaps[nearest] = branches[count], gaps[count]
        while node < inner:
            offset = query[uint64(tree.axes[uint64(node)])] - tree.cuts[uint64(node)]
            is_right = offset > 0
            branches[count], gaps[count] = 2 * node + 2 - is_right, gap + offset * offset
            node, count = 2 * node + 1 + is_right, count + 1
        leaves[visit] = node - inner


@inlined
def _compare(keys: Floats, leaves: Ints, query: Floats, squares: Floats) -> None:
    """Fill `squares` with the squared distance to each key of the leaves."""
    for visit, leaf in enumerate(leaves):
        for k in range(_LEAF):
            total = np.float32(0)
            for axis in range(DIMENSIONS):
                gap = keys[uint64(leaf), axis, k] - query[axis]
                total += gap * gap
            squares[uint64(visit * _LEAF + k)] = total


@inlined
def _least(bits: NDArray[np.uint32], ranks: NDArray[np.uint32], places: Ints) -> None:
    """Fill `places` with where the least values are, in order, without a branch to mispredict.

    The `bits` of positive floats sort as the floats do. `ranks` is scratch space for them with their
    place in the lowest bits, so that one minimum gives both.
    """
    for k in range(_COMPARED):
        ranks[k] = (bits[k] & _ABOVE_PLACE) | k
    floor = uint32(0)
    for n in range(NEIGHBOURS):
        least = uint32(0xFFFFFFFF)
        for k in range(_COMPARED):
            # Those already taken wrap round to the top.
            least = min(least, uint32(ranks[k] - floor))
        places[n] = (floor + least) % _COMPARED
        floor = uint32(floor + least + 1)
