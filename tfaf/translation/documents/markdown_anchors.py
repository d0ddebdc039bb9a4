"""Keeps a link to a heading working, although the heading's text makes its anchor."""

import collections
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any
from urllib.parse import unquote

import regex
from markdown_it import MarkdownIt

# Code, which is passed over, or the anchor of a link, of a definition or of an HTML link.
_CODE_OR_ANCHOR = regex.compile(
    r"""(`+).*?\1|(?<=(?:\]\(\s*<?|\]:\s*<?|href=["'])#)(?P<anchor>[^\s)>"']+)""", regex.DOTALL
)


def moved_anchors(
    headings: Sequence[tuple[str, str]], parser: MarkdownIt, env: dict[str, Any]
) -> dict[str, str]:
    """Maps the anchor of each heading to that of its translation. Both are given as Markdown."""

    def anchors(texts: Iterable[str]) -> Iterator[str]:
        """Yields anchors by GitHub's rule, which numbers those that repeat."""
        seen = collections.Counter[str]()
        for text in texts:
            tokens = parser.parseInline(text, env)[0].children or []
            shown = "".join(e.content for e in tokens if e.type not in ("image", "html_inline"))
            anchor = regex.sub(r"[^\w -]", "", shown.lower()).replace(" ", "-")
            yield f"{anchor}-{seen[anchor]}" if seen[anchor] else anchor
            seen[anchor] += 1

    old, new = anchors(each[0] for each in headings), anchors(each[1] for each in headings)
    return dict(zip(old, new, strict=True))


def with_anchors(markdown: str, anchors: Mapping[str, str]) -> str:
    """Points the links inside a page at their headings' new anchors."""

    def moved(found: "regex.Match[str]") -> str:
        return str((found["anchor"] and anchors.get(unquote(found["anchor"]).lower())) or found[0])

    return str(_CODE_OR_ANCHOR.sub(moved, markdown))
