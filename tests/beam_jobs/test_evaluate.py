import pytest

from beam_jobs import api
from beam_jobs.pictures.pages import inline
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


def test_the_report_puts_crops_side_by_side(page, truths, tmp_path):
    api.evaluate(truths, api.Trial(method=("bicubic", "self")), report=tmp_path / "r.html")
    page.goto((tmp_path / "r.html").as_uri())
    assert page.evaluate("[...document.images].map(image => image.naturalWidth)") == [160] * 6
    assert "<1>.png" in page.inner_text("body")


def test_a_vote_is_blind_and_tallies_the_method_chosen(page, truths, tmp_path):
    scored = []
    api.evaluate(
        truths,
        api.Trial(method=("bicubic", "prior")),
        vote=tmp_path / "v.html",
        on_scored=scored.append,
    )
    sharper = {inline(s.attempts["prior"].result) for s in scored}
    page.goto((tmp_path / "v.html").as_uri())
    for _ in scored:
        assert "prior" not in page.inner_text("body")
        page.click(
            "text=Left" if page.get_attribute("[alt=Left]", "src") in sharper else "text=Right"
        )
    assert page.inner_text("#tally").split() == ["bicubic", "0", "prior", "2", "equal", "0"]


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
        assert code == 0 and "image/svg" in (tmp_path / "s.html").read_text()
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
