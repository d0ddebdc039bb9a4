"""Finds the numbers of a source that its translation lacks. `exporting/check.py` does the same."""

import re

from tfaf.text.spelling import in_ascii_digits

NUMBER = r"[0-9]{1,3}(?:[., '’][0-9]{3})+\b|[0-9]+"  # With any separators of thousands.
HALF_DAY_TIME = r"(?i)[0-9] ?[ap]\.?m\b"
HOUR = "1[2-9]|2[0-4]"  # Those that a clock of twelve hours writes otherwise.

_NUMBER, _HALF_DAY_TIME = re.compile(NUMBER, re.ASCII), re.compile(HALF_DAY_TIME, re.ASCII)


def lost_numbers(source: str, translation: str) -> list[str]:
    """Compares numbers in any digits and with any separators. A time may change its clock."""
    source, translation = in_ascii_digits(source), in_ascii_digits(translation)
    if not (due := _NUMBER.findall(source)):
        return []
    has_time = bool(_HALF_DAY_TIME.search(f"{source}\n{translation}"))
    written = [*_NUMBER.findall(translation), *re.findall("[0-9]+", translation)]
    kept = {_value(number, has_time) for number in written} | ({""} if has_time else set())
    return [number for number in due if _value(number, has_time) not in kept]


def _value(number: str, has_time: bool) -> str:
    digits = re.sub("[^0-9]", "", number).lstrip("0")
    return str(int(digits) % 12).lstrip("0") if has_time and re.fullmatch(HOUR, digits) else digits
