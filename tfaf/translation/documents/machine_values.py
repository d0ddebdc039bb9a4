"""Tells the values that a program reads from those that people read."""

import re

from tfaf.text.readers.languages import language_by_name

_VALUES = (
    r"true|false|null|ltr|rtl",
    r"#[\da-fA-F]{3,8}|(rgb|hsl)a?\([\d\s.,%/]+\)",  # Colours.
    r"data:[\w/+.-]*[;,].*|([a-z][a-z\d+.-]*://|mailto:|tel:|urn:)\S+",  # Addresses.
    r"(~|\.\.?|#)?/\S+|[\w.-]++(/[\w.@-]++)*+(?<=\.[a-z]{3})|[a-z\d_.-]++(/[\w.-]++){2,}",  # Paths.
    r"(application|audio|font|image|text|video)/[\w.+-]+",
    # Identifiers: snake_case, dotted.names, camelCase, and hashes.
    r"[A-Za-z\d]*+(_++[A-Za-z\d]++){2,}|[a-z\d]++_[a-z\d]++|[A-Z\d]++_[A-Z\d]++",
    r"[a-z]\w++(\.[A-Za-z]\w++)+|[a-z]{2,}+([A-Z][a-z\d]++)+|(?=\D*\d)[\da-fA-F-]{16,}",
    r"-?[\d.]++(px|r?em|pt|v[hw]|ms)|v\d++(\.\d++)+|\d{4}-\d\d-\d\dT[\d:.+Z-]+",
    r"(?=.*(YY|yy|MM|DD|dd|HH|mm))((?P<field>[YyMDdHhmsaA])(?P=field)*+([-/.:, ]++|$)){2,}",
)
_VALUE = re.compile("|".join(f"(?:{own})" for own in _VALUES), re.DOTALL)
_LOCALE = re.compile(r"[a-z]{2,3}([-_][A-Z][a-z]{3})?([-_]([A-Z]{2}|\d{3}))?(?<![-_])")
_KEY = re.compile(
    r"(^|[-_.])(id|key|type|kind|icon|align|class|colou?r|format|lang|locale|path|route|slug|src"
    r"|href|url|variant)$"
)
_TOKEN = re.compile(r"[a-z][\w./-]*")


def is_machine_value(key: str, value: str) -> bool:
    """Tells by its form whether a value is for a program. `center` needs a key like `align`."""
    if _VALUE.fullmatch(value):
        return True
    if _LOCALE.fullmatch(value) and not value.isalpha() and language_by_name(value):
        return True
    name = re.sub("(?<=[a-z])(?=[A-Z])", "_", key).lower()
    is_own_label = value.lower() in re.split("[-_.]", name)
    return bool(_KEY.search(name) and _TOKEN.fullmatch(value)) and not is_own_label
