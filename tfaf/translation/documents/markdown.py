"""Translates the prose of Markdown. Code, addresses, front matter and layout stay byte for byte."""

import bisect
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from markdown_it.token import Token

from tfaf.translation.documents.edits import Edit, Lines, edited
from tfaf.translation.documents.html import page_edits
from tfaf.translation.documents.html_events import Page
from tfaf.translation.documents.markdown_anchors import moved_anchors, with_anchors
from tfaf.translation.documents.markdown_inline import markdown_parser, read_parts, write_parts
from tfaf.translation.documents.parts import has_letters
from tfaf.translation.documents.request import Request, Segment

# Hugo's front matter, which the parser takes for a paragraph.
_TOML = re.compile(r"\+\+\+ *\n.*?\n\+\+\+ *$", re.DOTALL | re.MULTILINE)


class _Prose(NamedTuple):
    """Locates a paragraph, a heading or a table's cell."""

    token: Token
    start: int
    end: int
    indent: str  # What starts its later lines, such as a quotation's `>`.
    holder: str


def translate_text(text: str, request: Request) -> str:
    parser, lines = markdown_parser(), Lines(text)
    env: dict[str, Any] = {}
    front = _TOML.match(text)
    shown = "\n" * front[0].count("\n") + text[front.end() :] if front else text
    tokens = parser.parse(shown, env)
    blocks = list(_prose(tokens, text, lines))

    def translated(inlines: Sequence[tuple[_Prose, Token]]) -> Iterator[str | None]:
        """Yields the new Markdown of each token, or None if it stays the same."""
        segments = [
            Segment(lines.where(block.start), read_parts(token.children or []))
            for block, token in inlines
        ]
        outcomes = request.translated(segments)
        for (_, token), segment, outcome in zip(inlines, segments, outcomes, strict=True):
            is_same = outcome.parts == segment.parts
            yield None if is_same else write_parts(outcome.parts, token.content, parser, env)

    # Descriptions come first, so that an image takes its own along wherever it moves.
    images = [(b, own) for b in blocks for own in b.token.children or [] if own.type == "image"]
    described = set()
    for (block, image), description in zip(images, translated(images), strict=True):
        if description is not None:
            image.meta["written"] = f"![{description}{image.meta['tail']}"
            described.add(block.start)
    edits = _html_edits(text, _not_html(tokens, lines), request)
    written = []
    for block, new in zip(blocks, translated([(b, b.token) for b in blocks]), strict=True):
        if new is None and block.start in described:
            parts = read_parts(block.token.children or [])
            new = write_parts(parts, block.token.content, parser, env)
        written.append(new)
    headings = [
        (block.token.content, new or block.token.content)
        for block, new in zip(blocks, written, strict=True)
        if block.holder == "heading_open"
    ]
    anchors = moved_anchors(headings, parser, env)
    for block, new in zip(blocks, written, strict=True):
        linked = with_anchors(block.token.content if new is None else new, anchors)
        if new is not None or linked != block.token.content:
            edits.append(Edit(block.start, block.end, _in_place(linked, block)))
    for definition in env.get("references", {}).values():
        start, end = (min(lines.starts[number], len(text)) for number in definition["map"])
        if (linked := with_anchors(text[start:end], anchors)) != text[start:end]:
            edits.append(Edit(start, end, linked))
    return edited(text, edits)


def _prose(tokens: Sequence[Token], text: str, lines: Lines) -> Iterator[_Prose]:
    """Finds each inline token in the text, since the parser gives only its lines."""
    end = 0
    for holder, token in itertools.pairwise(tokens):
        if token.type != "inline" or not token.map or not has_letters(token.content):
            continue
        own = [line.strip() for line in token.content.split("\n")]
        edges = lines.starts[token.map[0] : token.map[0] + len(own) + 1]
        if holder.type in ("th_open", "td_open"):
            cell = own[0].replace("|", "\\|")
            start = text.index(cell, max(end, edges[0]))
            end, indent = start + len(cell), ""
        else:
            starts = [text.rindex(line, *edges[n : n + 2]) for n, line in enumerate(own)]
            start, end = starts[0], starts[-1] + len(own[-1])
            indent = text[edges[1] : starts[1]] if own[1:] else ""
        yield _Prose(token, start, end, indent, holder.type)


def _in_place(markdown: str, block: _Prose) -> str:
    if block.holder in ("th_open", "td_open"):
        return markdown.replace("|", "\\|")
    if block.holder == "heading_open":
        markdown = re.sub(r" (#+)$", r" \\\1", markdown)
    return re.sub(r"\n *", lambda _: f"\n{block.indent}", markdown)


def _html_edits(text: str, markdown: Iterable[range], request: Request) -> list[Edit]:
    """Translates the blocks of HTML, except where an element or code runs on into Markdown."""
    hidden = [stretch for stretch in markdown if text[stretch.start : stretch.stop].strip()]
    ends = [stretch.stop for stretch in hidden]
    starts = [*(stretch.start for stretch in hidden), len(text)]
    edits = page_edits(Page(text, request.source_language, hidden), request)
    return [edit for edit in edits if edit.end <= starts[bisect.bisect(ends, edit.start)]]


def _not_html(tokens: Sequence[Token], lines: Lines) -> Iterator[range]:
    """Yields all but the blocks of HTML. In a quotation, their lines start with a `>` of ours."""
    start = quotations = 0
    for token in tokens:
        quotations += token.nesting if token.tag == "blockquote" else 0
        if token.type == "html_block" and token.map and not quotations:
            first, last = (lines.starts[number] for number in token.map)
            yield range(start, first)
            start = last - 1
    yield range(start, lines.starts[-1] - 1)
