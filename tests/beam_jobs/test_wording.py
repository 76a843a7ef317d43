import pytest

from beam_jobs.query.wording import without_folders


@pytest.mark.parametrize(
    ("message", "shown"),
    [
        ("cannot read /home/me/a.png: Input/output error", "cannot read a.png: Input/output error"),
        ("Input/output error: '/home/o'neil/x/a.png'", "Input/output error: 'a.png'"),
        ("/home/me/a.png: see /home/me/b.png", "a.png: see b.png"),
        ("C:/Users/me/a.png is gone", "a.png is gone"),
        (r"denied: 'C:\\Users\\me\\a.png'", "denied: 'a.png'"),
        ("Trip (2019)/day/a.png changed", "Trip (2019)/day/a.png changed"),
        (r"/home/me/\xe9t\xe9.png changed", r"\xe9t\xe9.png changed"),
    ],
)
def test_only_the_folders_of_absolute_paths_leave_a_message(message, shown):
    assert without_folders(message) == shown
