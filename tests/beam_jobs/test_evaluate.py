from dataclasses import replace

import numpy as np
import pytest
from playwright.sync_api import expect

from beam_jobs import api
from beam_jobs.query.methods import METHODS
from tests.browsing import box_of, counts, fits_the_screen, lit, middle, open_card, pixels_of, touch
from tests.photos import BUNDLED, json_lines, photo, save


def test_evaluate_scores_each_method_and_reports_failures(cli, shared_index, tmp_path):
    (tmp_path / "bad.png").write_text("no")
    photos = (BUNDLED / "motorcycle_left.png", tmp_path / "bad.png")
    methods = ("--method", "bicubic", "--method", "texture")
    code, out, err = cli("evaluate", *photos, "--index", shared_index, *methods, "--json")
    bicubic, texture = json_lines(out)
    assert code == 1 and "bad.png" in err
    assert (bicubic["method"], bicubic["photos"], bicubic["gain"]) == ("bicubic", 1, 0)
    assert texture["gain"] > 1 and texture["detail"] > 2 * bicubic["detail"]


def test_a_photo_past_one_methods_limit_stops_no_other(shared_index, tmp_path, monkeypatch):
    monkeypatch.setitem(METHODS, "texture", replace(METHODS["texture"], max_pixels=10**6))
    large = save(np.zeros((1100, 1000, 3), np.uint8), tmp_path / "large.png")
    photos = [large, save(photo("coffee.png")[:64, :64], tmp_path / "small.png")]
    scored = api.evaluate(photos, api.Trial(method=("bicubic", "texture")), index=shared_index)
    assert [row.photos for row in scored.means] == [1, 1]
    for [failed] in (scored.failed, api.study("texture", large, index=shared_index)[1]):
        assert failed.photo.path == "large.png" and "limit of 1 megapixels" in failed.error


def test_the_demo_draws_its_picture(cli, tmp_path):
    code, out, _ = cli("demo", "--out", tmp_path)
    assert code == 0 and "restore" in out
    assert api.read_image(tmp_path / "comparison.png").colour.std() > 30


def test_a_photo_is_kept_from_its_own_copies(shared_index, tmp_path):
    copy = save(photo("coffee.png")[20:, 40:], tmp_path / "copy.jpg", quality=95)
    for keep_copies in (False, True):
        scored = []
        trial = api.Trial(method=("texture",), keep_copies=keep_copies)
        api.evaluate(copy, trial, index=shared_index, on_scored=scored.append)
        sources = [source.path for source in scored[0].attempts["texture"].notes.sources]
        assert sources and ("coffee.png" in sources) == keep_copies


@pytest.fixture
def truths(tmp_path):
    for number, left in enumerate((100, 400)):
        save(
            photo("motorcycle_left.png")[120:312, left : left + 256],
            tmp_path / "truths" / f"<{number}>.png",
        )
    return tmp_path / "truths"


def test_the_report_shows_whole_photos_the_best_method_and_failures(page, truths, tmp_path):
    (truths / "bad.png").write_text("no")
    scored, trial = [], api.Trial(method=("bicubic", "prior"))
    api.evaluate(truths, trial, report=tmp_path / "r.html", on_scored=scored.append)
    assert str(tmp_path) not in (tmp_path / "r.html").read_text()
    page.goto((tmp_path / "r.html").as_uri())
    assert counts(page) == {"All": 3, "Best: prior": 2, "Failed": 1}
    assert "not a JPEG" in page.inner_text(".card:has-text('bad.png')")
    gain = page.locator("#means tr:has-text('prior') td").nth(3)
    assert gain.locator("mark").count() == 1 and float(gain.inner_text()) > 0
    assert page.locator("#means tr:has-text('bicubic') mark").count() == 1  # its seconds

    open_card(page, "<0>.png")
    attempts = scored[0].attempts
    assert np.array_equal(pixels_of(page, "#left img"), scored[0].truth)
    assert np.array_equal(pixels_of(page, "#right img"), attempts["prior"].result)
    page.click(".choice button:has-text('bicubic')")
    assert np.array_equal(pixels_of(page, "#right img"), attempts["bicubic"].result)
    page.select_option("#left-label", "prior")
    assert np.array_equal(pixels_of(page, "#left img"), attempts["prior"].result)
    page.click("text=Where the methods differ")
    apart = np.abs(attempts["prior"].result.astype(int) - attempts["bicubic"].result).mean(axis=2)
    is_lit = lit(page) > 0.5
    assert apart[is_lit].mean() > 2 * apart[~is_lit].mean()


def test_the_report_fits_a_phone_and_is_written_when_every_photo_fails(phone, truths, tmp_path):
    api.evaluate(truths, report=tmp_path / "r.html")
    phone.goto((tmp_path / "r.html").as_uri())
    assert fits_the_screen(phone)
    (tmp_path / "bad.png").write_text("no")
    api.evaluate(tmp_path / "bad.png", report=tmp_path / "r.html")
    phone.reload()
    assert counts(phone) == {"All": 1, "Failed": 1}


@pytest.fixture
def vote(truths, tmp_path):
    """A page with two ballots, and a function that gives the button of the sharper side."""
    scored = []
    api.evaluate(truths, vote=tmp_path / "v.html", on_scored=scored.append)

    def sharper(tab):
        expect(tab.locator("footer button").first).to_be_enabled()
        first = pixels_of(tab, "#first")
        is_first = any(np.array_equal(first, s.attempts["prior"].result) for s in scored)
        return tab.locator("text=A is better" if is_first else "text=B is better")

    return (tmp_path / "v.html").as_uri(), sharper


def test_a_vote_is_blind_counts_once_undoes_and_outlives_a_reload(page, vote):
    url, sharper = vote
    page.goto(url)
    assert "prior" not in page.inner_text("body")
    sharper(page).dblclick(delay=40)
    page.reload()
    expect(page.locator("#place")).to_have_text("2 of 2")
    sharper(page)
    page.keyboard.press("e")
    assert page.inner_text("#tally").split() == ["bicubic", "0", "prior", "1", "equal", "1"]
    page.click("#undo")
    assert "prior" not in page.inner_text("body")
    sharper(page).click()
    page.reload()
    assert page.inner_text("#tally").split() == ["bicubic", "0", "prior", "2", "equal", "0"]
    page.once("dialog", lambda dialog: dialog.accept())
    page.click("#again")
    expect(page.locator("#place")).to_have_text("1 of 2")


@pytest.mark.parametrize("size", [(390, 780), (780, 360)])
def test_a_vote_shows_the_same_region_of_both_pictures(phone, vote, size):
    url, sharper = vote
    phone.set_viewport_size({"width": size[0], "height": size[1]})
    phone.goto(url)
    sharper(phone)

    def views():
        """Where each picture lies in its pane."""
        panes = [pane.bounding_box() for pane in phone.locator(".pane").all()]
        assert panes[1]["x"] + panes[1]["width"] <= size[0]
        assert panes[1]["y"] + panes[1]["height"] <= size[1]
        return [
            (box["x"] - pane["x"], box["y"] - pane["y"], box["width"], pane["width"])
            for box, pane in zip(
                (box_of(phone, "#first"), box_of(phone, "#second")), panes, strict=True
            )
        ]

    whole = views()
    x, y = middle(phone, ".pane >> nth=1")
    touch(phone, [(x - 60, y), (x - 20, y)], [(x - 100, y + 20), (x + 20, y + 20)])
    close = views()
    assert close[0] == pytest.approx(close[1], abs=1) and whole[0] == pytest.approx(whole[1], abs=1)
    assert close[0][2] == pytest.approx(3 * whole[0][2], rel=0.02) and fits_the_screen(phone)
    sharper(phone).tap()
    expect(phone.locator("#place")).to_have_text("2 of 2")


def test_a_study_names_photos_in_any_script_and_those_that_failed(phone, tmp_path):
    name = "\u5bcc\u58eb\u5c71 $x^2$ \u0646\u0647\u0631.png"
    save(photo("coffee.png")[100:164, 100:164], tmp_path / "in" / name)
    (tmp_path / "in" / "bad.png").write_text("no")
    api.study("self", tmp_path / "in", api.Trial(scale=2), report=tmp_path / "s.html")
    phone.goto((tmp_path / "s.html").as_uri())
    assert name in phone.inner_text("body") and "bad.png: not a JPEG" in phone.inner_text("body")
    assert box_of(phone, "tr:has-text('mean') .bar i")["width"] > 20 and fits_the_screen(phone)


def test_the_studies_find_what_a_second_view_must_give(cli, shared_index, truths, tmp_path):
    def rows(study, *photos):
        flags = (
            "--study",
            study,
            "--index",
            shared_index,
            "--json",
            "--report",
            tmp_path / "s.html",
        )
        code, out, _ = cli("evaluate", *photos, *flags)
        plot = "image/svg" if study == "patches" else 'class="bar"'
        assert code == 0 and plot in (tmp_path / "s.html").read_text()
        return {(line["table"], line["row"]): line["figures"] for line in json_lines(out)}

    stages = rows("self", truths)
    gains = [
        stages["As published", stage]["gain"]
        for stage in ("best match", "consensus", "+ back-projection")
    ]
    assert (
        gains[2] > max(gains[:2])
        and stages["With the improvements", "+ back-projection"]["gain"] > gains[2]
    )
    likeness = {
        row: v["likeness"]
        for (_, row), v in rows("texture", BUNDLED / "motorcycle_left.png").items()
    }
    assert max(likeness, key=likeness.get).startswith("texture")
    errors = rows("patches", truths / "<0>.png")
    assert sum(errors["Prediction error", "scene matches"].values()) < sum(
        errors["Prediction error", "internal (limited)"].values()
    )
