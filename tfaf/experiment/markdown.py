"""The little Markdown that a report needs."""

import re
from collections.abc import Iterable, Sequence

# An underscore inside a word is no markup, and names of settings and files are full of those.
_MARKUP = re.compile(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.")


def text(value: object) -> str:
    """Escapes a user's text onto one line, by numeric references, which every renderer reads."""
    return _MARKUP.sub(lambda match: f"&#{ord(match[0])};", " ".join(str(value).split()))


def table(header: Sequence[str], rows: Iterable[Sequence[str]], text_columns: int = 1) -> str:
    """Returns a Markdown table whose columns after the first `text_columns` hold numbers."""
    rule = ["---" if column < text_columns else "---:" for column in range(len(header))]
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, rule, *rows))


def bullets(items: Iterable[str]) -> str:
    return "\n".join(f"- {item}" for item in items)
