import sys

import pytest

from tests.helpers import run_process, write_lines
from tfaf import UserError
from tfaf.evaluation.error_rate import read_gold, score_file


def test_the_figures_count_over_all_pairs(tmp_path):
    # 5 links, of which 2 are among the 4 sure ones, and 1 more is possible.
    found = write_lines(tmp_path / "found", ["0-0 1-1 2-2 2-2", "0-1 1-1", ""])
    gold = write_lines(tmp_path / "gold", ["0-0 1p1 1?2", "0-0 1-1", "0-0", ""])
    assert score_file(found, gold) == pytest.approx((100 * 3 / 5, 100 * 2 / 4, 100 * (1 - 5 / 9)))
    assert score_file(write_lines(found, [""] * 3), gold) == (0, 0, 100)
    with pytest.raises(UserError, match="found has 2 lines and"):
        score_file(write_lines(found, ["0-0"] * 2), gold)


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["0-0"], "1 lines for 2 pairs"),
        (["0-0", "0-0", "0-0"], "3 lines for 2 pairs"),
        (["1-1", "1-1 2p3"], "line 2.*from 0"),
        (["0-0", "2-1"], "line 2.*source"),
        (["0-0", "0:1"], "line 2"),
        (["0p0", ""], "no sure link"),
    ],
)
def test_gold_links_that_cannot_be_right_are_refused(lines, message, tmp_path):
    with pytest.raises(UserError, match=message):
        read_gold(write_lines(tmp_path / "gold", lines), [("a b", "x y z")] * 2)


def test_it_needs_no_tensorflow():
    script = "import sys; sys.modules['tensorflow'] = None; import tfaf.evaluation.error_rate"
    assert run_process([sys.executable, "-c", script]).stderr == ""
