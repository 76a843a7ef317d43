import itertools
import weakref

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from sr_engine import metrics
from sr_engine.arrays import to_bytes
from sr_engine.imaging.colour import luma
from sr_engine.imaging.resample import back_project, resize
from sr_engine.methods.self_similarity import synthesis
from sr_engine.methods.self_similarity.candidates import Examples, patches
from sr_engine.methods.self_similarity.field import Field
from sr_engine.methods.self_similarity.recipe import PAPER, Recipe
from sr_engine.methods.self_similarity.regression import steering_kernel_regression
from sr_engine.methods.self_similarity.search import BestBinFirst
from sr_engine.methods.self_similarity.synthesis import enlarge_from_self
from tests.photos import photo

GREY = luma(photo("astronaut.png"))[100:160, 200:260]


def random_field(seed, rows, columns):
    rng = np.random.default_rng(seed)
    evidence = np.sort(rng.uniform(0, 2, (rows, columns, 3)).astype(np.float32))
    return Field(rng.normal(128, 10, (rows, columns, 3, 6, 6)).astype(np.float32), evidence, 1e-3)


def clash(field, p, n, q, m):
    """Equation 2, by laying both patches on a canvas."""
    canvas = np.full((2, 20, 20), np.nan)
    for layer, (i, j), label in zip(canvas, (p, q), (n, m), strict=True):
        layer[2 * i : 2 * i + 6, 2 * j : 2 * j + 6] = field.patches[i, j, label]
    return field.stiffness * np.nansum((canvas[0] - canvas[1]) ** 2)


def neighbours(field):
    nodes = list(np.ndindex(field.evidence.shape[:2]))
    return nodes, [(p, q) for p in nodes for q in nodes if np.abs(np.subtract(p, q)).sum() == 1]


def energies(field):
    """Minus the log of equation 4, for every labelling."""
    nodes, pairs = neighbours(field)
    costs = {
        (p, n, q, m): clash(field, p, n, q, m) for p, q in pairs for n in range(3) for m in range(3)
    }
    found = {}
    for labels in itertools.product(range(3), repeat=len(nodes)):
        at = dict(zip(nodes, labels, strict=True))
        found[labels] = (
            sum(field.evidence[*p, at[p]] for p in nodes)
            + sum(costs[p, at[p], q, at[q]] for p, q in pairs) / 2
        )
    return found


def labelling(beliefs):
    return tuple(beliefs.argmax(axis=2).ravel().tolist())


@given(st.integers(0, 999), st.sampled_from([(1, 4), (4, 1)]))
def test_belief_propagation_is_exact_on_a_chain(seed, shape):
    field = random_field(seed, *shape)
    every = energies(field)
    assert every[labelling(field.belief_propagation())] == pytest.approx(
        min(every.values()), abs=0.01
    )


def test_on_a_grid_both_inferences_close_most_of_the_gap_to_the_optimum():
    gaps = []
    for field in (random_field(seed, 2, 3) for seed in range(20)):
        every = energies(field)
        solutions = field.best_match(), field.consensus(PAPER.sweeps), field.belief_propagation()
        gaps.append([every[labelling(beliefs)] - min(every.values()) for beliefs in solutions])
    best_match, consensus, propagation = np.mean(gaps, axis=0)
    assert consensus < 0.3 * best_match and propagation < 0.1 * best_match


def test_consensus_is_the_mean_field_update():
    field = random_field(1, 3, 3)
    (nodes, pairs), beliefs = neighbours(field), field.best_match()
    for p in nodes * 2:
        costs = [
            field.evidence[*p, n]
            + sum(
                clash(field, p, n, q, m) * beliefs[*q, m]
                for o, q in pairs
                if o == p
                for m in range(3)
            )
            for n in range(3)
        ]
        beliefs[p] = np.exp(-np.array(costs)) / np.exp(-np.array(costs)).sum()
    np.testing.assert_allclose(field.consensus(sweeps=2), beliefs, atol=1e-3)


def test_the_papers_candidates_are_the_parents_of_the_ten_nearest():
    lower = patches(resize(GREY, (30, 30))).reshape(-1, 9)
    parents, errors = Examples(GREY, 2, PAPER).candidates(patches(GREY)[20:21, 31:32])
    squared = ((lower - GREY[19:22, 30:33].ravel()) ** 2).mean(axis=1)
    np.testing.assert_allclose(errors[0, 0], np.sort(squared)[:10], rtol=1e-3)
    y, x = divmod(squared.argmin(), 30)
    np.testing.assert_array_equal(
        parents[0, 0, 0], np.pad(GREY, 2, "symmetric")[2 * y : 2 * y + 6, 2 * x : 2 * x + 6]
    )


@pytest.mark.parametrize("turn", [np.rot90, np.transpose, np.fliplr])
def test_an_example_is_found_whatever_its_turn_and_brightness(turn):
    small, parent = resize(GREY, (30, 30))[9:12, 14:17], GREY[18:24, 28:34]
    parents, _ = Examples(GREY, 2, Recipe(exact_search=True)).candidates(
        (turn(small) + 20).reshape(1, 1, 9)
    )
    np.testing.assert_allclose(parents[0, 0, 0], turn(parent) + 20, atol=0.01)


@pytest.mark.parametrize("count", [10, 127, 128, 129, 300, 512])
def test_the_quick_search_is_exact_while_it_can_see_every_key(count):
    rng = np.random.default_rng(count)
    keys, queries = (rng.standard_normal((n, 9), np.float32) for n in (count, 50))
    squares, nearest = BestBinFirst(keys).nearest(queries)
    every = cdist(queries, keys, "sqeuclidean")
    np.testing.assert_allclose(squares, np.sort(every)[:, :10], rtol=1e-3)
    np.testing.assert_allclose(squares, np.take_along_axis(every, nearest, axis=1), rtol=1e-4)


def test_among_many_patches_the_quick_search_finds_nearly_the_nearest():
    grey = luma(photo("astronaut.png"))
    keys, queries = patches(resize(grey, (150, 150))).reshape(-1, 9), patches(grey)[200, ::2].copy()
    squares, _ = BestBinFirst(keys).nearest(queries)
    least = np.sort(cdist(queries, keys, "sqeuclidean"))[:, :10]
    assert squares.sum() < 1.2 * least.sum()


def test_identical_keys_give_ten_different_neighbours():
    flat = np.zeros((1000, 9), np.float32)
    squares, nearest = BestBinFirst(flat).nearest(flat[:1])
    assert not squares.any() and len(set(nearest[0])) == 10


def test_kernel_regression_keeps_quadratics_and_edges_and_removes_noise():
    y, x = np.indices((40, 40), np.float32)
    bowl = 0.1 * x * x - 0.05 * x * y + y
    np.testing.assert_allclose(
        steering_kernel_regression(bowl)[3:-3, 3:-3], bowl[3:-3, 3:-3], atol=1e-2
    )
    edge = 128 + 80 * np.tanh(x - 0.6 * y - 8)
    noisy = edge + np.random.default_rng(0).normal(0, 5, edge.shape).astype(np.float32)
    assert (steering_kernel_regression(noisy) - edge).std() < 0.65 * 5


@pytest.mark.parametrize("scale", [2, 3, 4])
def test_the_examples_beat_back_projection_alone(scale):
    small, truth = metrics.make_test_pair(photo("astronaut.png")[:300, 100:400], scale)
    levels, size = small.levels(), truth.shape[:2]
    results = enlarge_from_self(levels, size), back_project(resize(levels, size), levels, rounds=8)
    ours, plain = (metrics.score(to_bytes(result), truth, small) for result in results)
    assert ours.gain > plain.gain + 0.5 and ours.consistency > 45


def test_examples_from_each_neighbourhood_do_as_well_as_all():
    small, truth = metrics.make_test_pair(photo("astronaut.png"), 2)
    results = (
        enlarge_from_self(small.levels(), truth.shape[:2], Recipe(neighbourhood=side))
        for side in (128, None)
    )
    parts, whole = (metrics.score(to_bytes(large), truth, small).gain for large in results)
    assert parts != whole and parts > whole - 0.1


def test_only_a_few_neighbourhoods_are_held_at_once(monkeypatch):
    small = photo("astronaut.png")[100:164, 200:264].astype(np.float32)
    recipe, alive, counts = Recipe(neighbourhood=16), weakref.WeakSet(), []

    def counted(*arguments):
        alive.add(examples := Examples(*arguments))
        counts.append(len(alive))
        return examples

    monkeypatch.setattr(synthesis, "_TILE_OUTPUT", 32)
    at_once = enlarge_from_self(small, (256, 256), recipe)
    monkeypatch.setattr(synthesis, "_PARTS_AT_ONCE", 2)
    monkeypatch.setattr(synthesis, "Examples", counted)
    np.testing.assert_array_equal(enlarge_from_self(small, (256, 256), recipe), at_once)
    assert len(counts) >= 16 and max(counts) <= 6
