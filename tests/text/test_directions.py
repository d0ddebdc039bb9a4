import pytest

from tfaf import UserError
from tfaf.text.directions import Directions, choose_direction
from tfaf.text.readers.languages import Languages

OPEN = Languages(None, None)
CODES = ("fr", "en", "it", "de", "es")


def test_a_group_has_every_direction_once_and_the_trained_ones_first():
    directions = Directions(groups=((CODES, CODES),), trained=(Languages("it", "de"),))
    assert directions.pairs[:2] == [("it", "de"), ("fr", "en")] and len(directions.pairs) == 20
    assert directions.trained_on([Languages("es", "bzd")], "").pairs[0] == ("es", "bzd")


def test_a_refusal_names_each_of_many_languages_once():
    pairs = Directions(groups=((CODES, CODES),)).pairs
    with pytest.raises(UserError, match=r"directions from de, en, es, fr, it into the same$"):
        choose_direction(pairs, OPEN, OPEN)
