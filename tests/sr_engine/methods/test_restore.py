import cv2
import numpy as np
import PIL.Image
import pytest
from PIL import ImageDraw, ImageFont

from sr_engine import metrics
from sr_engine.arrays import to_bytes
from sr_engine.imaging.colour import luma
from sr_engine.imaging.resample import resize
from sr_engine.matching.verification import Probe
from sr_engine.methods import prior as prior_module
from sr_engine.methods.prior import prior
from sr_engine.methods.restore import restore as restore_module
from sr_engine.methods.restore.changes import Comparison, changed
from sr_engine.methods.restore.correspond import correspond
from sr_engine.methods.restore.proposal import Evidence
from sr_engine.methods.restore.restore import restore
from sr_engine.methods.restore.selection import Landmarks, is_sharper, with_planes
from sr_engine.methods.restore.views import Reference
from sr_engine.methods.restore.windows import MARGIN, against_view, input_windows
from tests.photos import photo, shrink

LEFT, RIGHT = photo("motorcycle_left.png"), photo("motorcycle_right.png")


def located(small, rgb):
    overlap = Landmarks(rgb).locate(Probe(luma(small.rgb())))
    return Reference(rgb, overlap.homography)


def restored(small, truth, *references):
    return restore(small.levels(), truth.shape[:2], references, lossy=small.lossy)


def gain(small, truth, *references):
    return metrics.score(to_bytes(restored(small, truth, *references).levels), truth, small).gain


@pytest.mark.parametrize("thumbnail", [False, True])
@pytest.mark.parametrize("scale", [2, 3, 4, 6, 8])
def test_another_view_beats_the_prior_which_beats_bicubic(scale, thumbnail):
    small, truth = metrics.make_test_pair(LEFT, scale, thumbnail=thumbnail)
    alone = gain(small, truth)
    assert alone > 0.4
    assert gain(small, truth, located(small, RIGHT)) > alone + 1.5


@pytest.mark.parametrize("scale", [3, 4])
def test_offsets_are_found_to_a_fraction_of_a_pixel(scale):
    grey, shift = luma(photo("gravel.png")), (5.3, -7.6)
    side, edge = 40 * scale, MARGIN * scale
    moved = cv2.warpAffine(
        grey, np.float32([[1, 0, shift[1]], [0, 1, shift[0]]]), grey.shape, flags=cv2.INTER_LANCZOS4
    )
    small = resize(grey[100 : 100 + side, 100 : 100 + side], (40, 40))
    view = moved[100 - edge : 100 + side + edge, 100 - edge : 100 + side + edge]
    inside = np.ones((40 + 2 * MARGIN,) * 2, bool)
    field = correspond(against_view(input_windows(small, lossy=False), view, inside, scale))
    assert np.quantile(np.abs(field.offsets[3:-3, 3:-3] - shift), 0.95) < 0.15


@pytest.mark.parametrize(
    "change",
    [
        lambda rgb: np.rot90(rgb).copy(),
        lambda rgb: to_bytes(resize(rgb, (2000, 2964))),
        lambda rgb: shrink(rgb, 2),
        lambda rgb: to_bytes(150 * (rgb / np.float32(255)) ** 1.3),
        lambda rgb: np.pad(rgb, ((700, 300), (1200, 400), (0, 0))),
        lambda rgb: rgb[100:400, 150:550].copy(),
    ],
    ids=["turned", "larger", "smaller", "darker", "wider", "closer"],
)
def test_references_may_differ_in_size_turn_and_light(change):
    small, truth = metrics.make_test_pair(LEFT, 4)
    assert gain(small, truth, located(small, change(RIGHT))) > gain(small, truth) + 0.7


def test_references_add_up_and_each_gets_its_region():
    small, truth = metrics.make_test_pair(LEFT, 4)
    halves = [located(small, half.copy()) for half in (RIGHT[:, :330], RIGHT[:, 330:])]
    assert gain(small, truth, *halves) > max(gain(small, truth, half) for half in halves) + 0.5
    shares = restored(small, truth, *halves).shares
    assert shares[0, :, :80].mean() > 0.4 > 0.05 > shares[1, :, :80].mean()
    assert shares.sum(axis=0).max() <= 1.001


@pytest.mark.parametrize("name", ["brick.png", "coffee.png", "astronaut.png"])
def test_an_unrelated_reference_costs_nothing(name):
    small, truth = metrics.make_test_pair(LEFT, 4)
    assert gain(small, truth, Reference(photo(name), np.eye(3))) > gain(small, truth) - 0.02


SPOTS = [(y, x) for y in range(60, 440, 90) for x in range(100, 680, 100)]


def with_objects(rgb, side):
    rgb, other = rgb.copy(), photo("astronaut.png")
    for y, x in SPOTS:
        rgb[y : y + side, x : x + side] = other[y : y + side, x // 2 : x // 2 + side]
    return rgb


def with_letters(rgb, side, letters):
    image = PIL.Image.fromarray(rgb)
    draw = ImageDraw.Draw(image)
    for n, (y, x) in enumerate(SPOTS):
        draw.rectangle((x - 3, y - 3, x + side + 2, y + side + 2), "white")
        font = ImageFont.load_default(round(1.3 * side))
        draw.text(
            (x + side / 2, y + side / 2), letters[n % len(letters)], "black", font, anchor="mm"
        )
    return np.array(image)


@pytest.mark.parametrize("thumbnail", [False, True])
@pytest.mark.parametrize("width", [2, 4, 8])
@pytest.mark.parametrize("change", ["added", "taken away", "lettering"])
def test_nothing_carries_over_where_the_scene_changed(change, width, thumbnail):
    side = 4 * width
    now, before = {
        "added": (with_objects(LEFT, side), LEFT),
        "taken away": (LEFT, with_objects(LEFT, side)),
        "lettering": (with_letters(LEFT, side, "E8OHNC"), with_letters(LEFT, side, "F3QNHG")),
    }[change]
    small, truth = metrics.make_test_pair(now, 4, thumbnail=thumbnail)
    errors = [
        (luma(restored(small, truth, *references).levels.clip(0, 255)) - luma(truth)) ** 2
        for references in ([], [located(small, before)])
    ]
    alone, helped = (np.mean([e[y : y + side, x : x + side] for y, x in SPOTS]) for e in errors)
    assert errors[1].mean() < 0.7 * errors[0].mean()
    # Equal to within 0.05 dB. A narrower change may not show in the input, so only gross harm is out.
    assert helped <= alone * (1.01 if width >= 4 else 2)


def ruled_out(ours, theirs, strength):
    size = ours.shape[:2]
    evidence = Evidence(*np.zeros((len(Evidence._fields), *size), np.float32))
    comparison = Comparison(ours, theirs, np.broadcast_to(np.float32(strength), size))
    return changed(comparison, evidence._replace(reached=np.ones(size, np.float32)), lossy=False)


BARS = np.float32(np.tile([60, 60, 190, 190], (48, 12)))[..., None].repeat(3, axis=2)
SMALL_OBJECT = np.s_[20:24, 20:24]


@pytest.mark.parametrize("tint", [(12, -8, 12), (-12, 8, -12)])
def test_edges_between_greys_excuse_no_change_of_colour(tint):
    theirs = BARS.copy()
    assert not ruled_out(BARS, theirs, 5).any()
    theirs[SMALL_OBJECT] += tint
    assert ruled_out(BARS, theirs, 5)[SMALL_OBJECT].all()


def test_strong_detail_is_taken_among_textures_only_where_it_fits():
    rng = np.random.default_rng(0)
    ours, other = rng.normal(128, 2.5, (2, 48, 48, 1)).astype(np.float32).repeat(3, axis=3)
    theirs, strength = ours + (other - 128) / 2, np.full((48, 48), 1, np.float32)
    strength[SMALL_OBJECT] = 9.5
    assert not ruled_out(ours, ours, strength).any()
    theirs[SMALL_OBJECT] = other[SMALL_OBJECT]
    assert ruled_out(ours, theirs, strength)[SMALL_OBJECT].all()


@pytest.mark.parametrize("kernel", ["NEAREST", "BILINEAR", "BICUBIC", "LANCZOS"])
def test_an_enlarged_copy_is_no_sharper(kernel):
    small, truth = metrics.make_test_pair(photo("astronaut.png"), 4)
    enlarged = np.array(
        PIL.Image.fromarray(small.colour).resize((512, 512), PIL.Image.Resampling[kernel])
    )
    verdicts = [is_sharper(rgb, np.eye(3), small.size) for rgb in (enlarged, small.colour, truth)]
    assert verdicts == [False, False, True]


def test_tiles_leave_no_seams(monkeypatch):
    small, truth = metrics.make_test_pair(LEFT, 4)
    whole, reference = prior(small.levels(), truth.shape[:2]), located(small, RIGHT)
    expected = gain(small, truth, reference)
    monkeypatch.setattr(prior_module, "_TILE", 50)
    monkeypatch.setattr(restore_module, "_TILE_OUTPUT", 256)
    np.testing.assert_allclose(prior(small.levels(), truth.shape[:2]), whole, atol=0.01)
    assert gain(small, truth, reference) == pytest.approx(expected, abs=0.15)


def test_two_planes_follow_a_parallax_that_one_cannot():
    small, truth = metrics.make_test_pair(photo("astronaut.png"), 4)
    squeezed = to_bytes(resize(truth[:, 256:], (512, 170)))  # a wall that is seen at a slant
    view = np.hstack([truth[:, :256], squeezed])
    probe = Probe(luma(small.rgb()))
    overlap = Landmarks(view).locate(probe)
    one, two = (
        with_planes(Reference(view, overlap.homography), probe.corners, overlap.other_seeds, most)
        for most in (1, 2)
    )
    assert (len(one.other_planes), len(two.other_planes)) == (0, 1)
    assert gain(small, truth, two) > gain(small, truth, one) + 0.5


def test_a_starry_sky_is_not_taken_for_repeated_pixels():
    stars = 255 * (np.random.default_rng(0).random((400, 400, 1)) < 0.01).repeat(3, axis=2)
    assert is_sharper(np.uint8(stars), np.eye(3), (100, 100))
