import pytest

from tests.helpers import write_lines
from tfaf.config.data import Split
from tfaf.data.directions import turned_to
from tfaf.data.parallel import ParallelText
from tfaf.text.readers.languages import Languages


@pytest.mark.parametrize(
    ("header", "wanted", "is_turned"),
    [
        ("fr\ten", ("en", "fr"), True),
        ("fr\ten", (None, "fr"), True),
        ("en\tfr", ("en", "fr"), False),
        ("fr\ten", (None, None), False),
        ("no\tnb", ("no", "nb"), False),  # These codes suit each other, so both ways fit.
    ],
)
def test_a_table_is_turned_only_if_it_does_not_fit_as_it_is(header, wanted, is_turned, tmp_path):
    path = write_lines(tmp_path / "pairs.tsv", [header, "One two.\tThree four."])
    table = turned_to(Languages(*wanted), ParallelText(Split(file=path)))
    assert table.first_pair()[0] == ("Three four." if is_turned else "One two.")
