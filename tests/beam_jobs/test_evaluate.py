from beam_jobs import api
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
