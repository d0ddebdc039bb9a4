"""The placeholders of the format strings that gettext's flags name, such as `c-format`."""

import collections
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from tfaf.translation.documents.parts import Part, merged

_WIDTH = r"(?:\*(?:\d+\$)?|\d+)?(?:\.(?:\*(?:\d+\$)?|\d*))?"
_ARGUMENT_NUMBER = re.compile(r"(?<=^%)\d+\$")
# The program fills these in the order in which they stand.
_IN_ORDER = re.compile(r"%(?!\d+\$|[({%<>]|L?\d+%?$|L?[mn]$).+|%<PRI\w+>|\{(?:[:!].*)?\}|~.+")


class Syntax(NamedTuple):
    directive: re.Pattern[str]
    doubled: str = ""  # The characters that are written twice where they stand for themselves.
    line_break: str = ""  # The directive that stands for one.

    def split(self, text: str) -> Iterator[Part]:
        """Yields the directives as words, and the text between them without its escapes."""
        escapes = "".join(f"|{re.escape(character * 2)}" for character in self.doubled)
        start = 0
        for found in re.finditer(f"(?P<directive>{self.directive.pattern}){escapes}", text):
            yield Part("text", text[start : found.start()])
            if found["directive"]:
                yield Part("fixed" if found[0] == self.line_break else "word", found[0], self)
            else:
                yield Part("text", found[0][0])
            start = found.end()
        yield Part("text", text[start:])

    def directives(self, text: str) -> list[str]:
        escapes = tuple(character * 2 for character in self.doubled)
        found = (part.content for part in self.split(text) if part.kind != "text")
        return [directive for directive in found if not directive.startswith(escapes)]

    def written(self, source: str, translation: Iterable[Part]) -> list[Part] | None:
        """Escapes a translation, and gives its directives the order that the program needs.

        Returns None if the translation does not have just the directives of `source`.
        """
        expected = self.directives(source)
        known = set(map(_unnumbered, expected))
        parts = [own for part in merged(translation) for own in self._escaped(part, known)]
        slots = [n for n, p in enumerate(parts) if p.key == self and _IN_ORDER.fullmatch(p.content)]
        for slot, directive in zip(slots, filter(_IN_ORDER.fullmatch, expected), strict=False):
            parts[slot] = parts[slot]._replace(content=directive)
        found = self.directives("".join(part.content for part in parts))
        counts = [collections.Counter(map(_unnumbered, own)) for own in (expected, found)]
        return parts if counts[0] == counts[1] else None

    def _escaped(self, part: Part, known: set[str]) -> Iterator[Part]:
        if part.kind != "text":
            yield part
            return
        text, start, place = part.content, 0, 0
        while found := self.directive.search(text, place):
            place = found.start() + 1  # What only looks like a directive may overlap a real one.
            if _unnumbered(found[0]) in known:
                yield self._doubled(text[start : found.start()])
                yield Part("word", found[0], self)
                start = place = found.end()
        yield self._doubled(text[start:])

    def _doubled(self, text: str) -> Part:
        """Escapes text once, since a translation from a memory has its escapes already."""
        for character in self.doubled:
            text = text.replace(character * 2, character).replace(character, character * 2)
        return Part("text", text)


def _unnumbered(directive: str) -> str:
    return _ARGUMENT_NUMBER.sub("", directive)


def _printf(flags: str = "", length: str = "hh|ll|[hlLqjzZt]", other: str = "") -> Syntax:
    shown = r"%%(?=[\w(%])[\w()]*"  # An escape that would read as a directive without it.
    start = rf"%(?:\d+\$)?(?:[-+ #0']|{flags or 'I'})*+{_WIDTH}"
    usual = rf"{start}(?:<PRI\w+>|(?:{length})?[A-Za-z@])"
    return Syntax(re.compile("|".join(filter(None, [shown, other, usual]))), "%")


_FIELD = r"\{(?:[^{}]|\{[^{}]*\})*+\}"
_SYNTAXES = {
    "c objc awk javascript lua perl tcl elisp librep object-pascal d modula2 ocaml": _printf(),
    "python": _printf(length="[hlL]", other=rf"%\([^()]*\)[-+ #0]*{_WIDTH}[hlL]?[A-Za-z]"),
    "java-printf": _printf(flags="[,(<]", length="[tT]")._replace(line_break="%n"),
    "php": _printf(length="l", other=rf"%(?:\d+\$)?-?'.{_WIDTH}[A-Za-z]"),
    "ruby": _printf(other=rf"%[-+ #0]*{_WIDTH}(?:\{{\w+\}}|<\w+>[-+ #0]*{_WIDTH}[A-Za-z])"),
    "go": _printf(flags=r"\[\d+\]", length=r"\[\d+\]"),
    "gcc-internal gfc-internal": _printf(flags="q", length="ll|[lw]", other="%<[^%]*%>|%[<>']"),
    "boost": _printf(other=r"%\d+%|%\|[^|]*\|"),
    "python-brace csharp rust c++": Syntax(
        re.compile(rf"\{{\{{(?:[^{{}}]*\}}\}})?|\}}\}}|{_FIELD}"), "{}"
    ),
    "java": Syntax(re.compile(rf"'[{{}}][^']*'|{_FIELD}|[{{}}]"), "'"),
    "perl-brace": Syntax(re.compile(r"\{\w+\}")),
    "sh": Syntax(re.compile(r"\$(?:\{\w+\}|[A-Za-z0-9_]*)")),
    "qt qt-plural kde kde-kuit": Syntax(re.compile(r"%L?(?:\d\d?|n)")),
    "smalltalk ycp": Syntax(re.compile(r"%[1-9]"), "%"),
    "lisp scheme": Syntax(re.compile(r"~(?:[-+\d,#vV]|'.)*+[:@]*+[^~\s]"), "~"),
}
_BY_FLAG = {f"{name}-format": own for names, own in _SYNTAXES.items() for name in names.split()}


def syntax_of(flags: Sequence[str]) -> Syntax | None:
    """Returns the syntax that a PO entry's flags name. An entry may have more than one."""
    named = [_BY_FLAG[own] for flag in flags if (own := flag.removeprefix("possible-")) in _BY_FLAG]
    if not named:
        return None
    directive = re.compile("|".join(syntax.directive.pattern for syntax in named))
    doubled = "".join(dict.fromkeys("".join(syntax.doubled for syntax in named)))
    return Syntax(directive, doubled, max(syntax.line_break for syntax in named))
