"""Reads a Markdown paragraph into parts with markdown-it, and writes parts as Markdown again."""

import collections
import re
from collections.abc import Iterator, Sequence
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.parser_inline import RuleFuncInlineType
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token
from mdit_py_plugins.dollarmath import dollarmath_plugin
from mdit_py_plugins.footnote import footnote_plugin
from mdit_py_plugins.front_matter import front_matter_plugin

from tfaf.translation.documents.html_events import KEPT
from tfaf.translation.documents.parts import Part, merged, pair_up, tag_part, text_of
from tfaf.translation.documents.templates import TEMPLATE_CODE, code_part

# What common extensions write: a task's box, an alert, an admonition's fence, and attributes.
_EXTENSION = re.compile(
    r"\A\[(?:[ xX]\](?= )|![A-Z]+\]\n?)|(?:\A|\n *)(?::::|!!!|\?\?\?).*(?:\n *)?|\{[#.:][^{}\n]*+\}"
)
_WIKI_LINK = re.compile(r"\[\[[^\[\]\n]++\]\](?![(\[])")
_BLOCK_START = re.compile(
    r"^( *\d*+)((?<=\d)[.)](?= |$)|(?<!\d)(?:[-+*#=]++(?= |$)|>|~~~|```))", re.M
)
_SPECIAL = "\\`*_[]<>&~$!{"
_HTML_NAMES = {"*": "em", "_": "em", "**": "strong", "__": "strong", "~~": "del"}


def markdown_parser() -> MarkdownIt:
    """Returns a parser of GitHub's Markdown whose inline tokens remember how they were written."""
    parser = MarkdownIt("commonmark", {"maxNesting": 100})
    parser.enable(["table", "strikethrough"]).disable("text_join").use(front_matter_plugin)
    parser.use(footnote_plugin, inline=False, move_to_end=False, always_match_refs=True)
    parser.use(dollarmath_plugin, allow_space=False, allow_digits=False, double_inline=True)
    ruler = parser.inline.ruler
    for name, rule in zip(ruler.get_active_rules(), ruler.getRules(""), strict=True):
        if name not in ("text", "emphasis", "strikethrough"):
            ruler.at(name, _remembering(rule))
    ruler.before("text", "literal", _literal)
    return parser


def _remembering(rule: RuleFuncInlineType) -> RuleFuncInlineType:
    def apply(state: StateInline, silent: bool) -> bool:
        start, count = state.pos, len(state.tokens)
        if not rule(state, silent):
            return False
        if len(state.tokens) > count:
            token, written = state.tokens[-1], state.src[start : state.pos]
            token.meta["written"] = written
            if token.type == "image" or (token.type == "link_close" and written[0] == "["):
                label = start + written.index("[")
                end = state.md.helpers.parseLinkLabel(state, label)
                tail = state.src[end : state.pos]
                # A link that its own text names must go on naming it.
                is_named = tail in ("]", "][]")
                token.meta["tail"] = f"]{state.src[label : end + 1]}" if is_named else tail
        return True

    return apply


def _literal(state: StateInline, silent: bool) -> bool:
    for pattern in (TEMPLATE_CODE, _EXTENSION, _WIKI_LINK):
        if found := pattern.match(state.src, state.pos, state.posMax):
            if not silent:
                part = Part("word", found[0]) if pattern is _WIKI_LINK else code_part(found[0])
                state.push("literal", "", 0).meta["part"] = part
            state.pos = found.end()
            return True
    return False


def read_parts(tokens: Sequence[Token]) -> list[Part]:
    """Reads inline tokens. An image is a word, written as its token's `meta["written"]` says."""
    parts: list[Part] = []
    opened: list[int] = []
    for place, token in enumerate(tokens):
        written = token.meta.get("written", "")
        if token.type in ("text", "text_special", "softbreak"):
            parts.append(Part("text", " " if token.type == "softbreak" else token.content))
        elif token.type == "hardbreak":
            parts.append(Part("break", "\\\n" if written.startswith("\\") else "  \n"))
        elif token.type == "literal":
            parts.append(token.meta["part"])
        elif token.type == "html_inline":
            parts.append(Part("word", written) if written[:4] == "<img" else tag_part(written))
        elif token.nesting > 0:
            opened.append(len(parts))
            parts.append(Part("open", "[" if token.type == "link_open" else token.markup, place))
        elif token.nesting < 0 and token.markup == "autolink":
            parts[opened.pop() :] = [Part("word", written)]
        elif token.nesting < 0:
            closer = token.meta.get("tail", token.markup)
            parts.append(Part("close", closer, parts[opened.pop()].key))
        else:
            parts.append(Part("point" if token.type == "footnote_ref" else "word", written))
    return merged(_with_code_as_words(parts))


def _with_code_as_words(parts: Sequence[Part]) -> Iterator[Part]:
    closers, place = pair_up(parts), 0
    while place < len(parts):
        part = parts[place]
        forbids = part.key in KEPT or re.search(r"translate=[\"']?no|notranslate", part.content)
        if place in closers and forbids:
            part = Part("word", _escaped(parts[place : closers[place] + 1], _SPECIAL))
            place = closers[place]
        yield part
        place += 1


def write_parts(parts: Sequence[Part], source: str, parser: MarkdownIt, env: dict[str, Any]) -> str:
    """Writes the plainest Markdown that the parser reads as `parts`. `source` is the original."""
    escaped_before = "".join(set(re.findall(r"\\([*_\[\]{}<>$~])", source)))
    stars = [_respelled(part, part.content.replace("_", "*")) for part in parts]
    for own, special in ((parts, escaped_before), (parts, _SPECIAL), (stars, _SPECIAL)):
        text = _escaped(own, special)
        if _meaning(read_parts(parser.parseInline(text, env)[0].children or [])) == _meaning(own):
            break
    else:  # Emphasis cannot start or end at every place, but its HTML can.
        text = _escaped([_respelled(part, _as_html(part)) for part in parts], _SPECIAL)
    return _BLOCK_START.sub(r"\1\\\2", text)


def _meaning(parts: Sequence[Part]) -> tuple[list[str], collections.Counter[str]]:
    return text_of(parts).split(), collections.Counter(p.content for p in parts if p.kind != "text")


def _respelled(part: Part, content: str) -> Part:
    is_emphasis = part.kind in ("open", "close") and part.content in _HTML_NAMES
    return part._replace(content=content) if is_emphasis else part


def _as_html(part: Part) -> str:
    return f"<{'/' * (part.kind == 'close')}{_HTML_NAMES.get(part.content)}>"


def _escaped(parts: Sequence[Part], special: str) -> str:
    table = {ord(character): f"\\{character}" for character in special}
    return "".join(p.content.translate(table) if p.kind == "text" else p.content for p in parts)
