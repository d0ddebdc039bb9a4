"""The patterns of all that a model is not asked to translate, for Python and for a SavedModel.

They are written for the `regex` package, and `for_re2` converts them for TensorFlow. RE2 cannot
look around, so a pattern should still be nearly right without its lookarounds.
"""

import regex

from tfaf.text.scripts import UNSPACED


def braces(depth: int) -> str:
    """Returns the pattern of what may stand between two braces. Its depth keeps a search linear."""
    return r"[^{}]*+" if depth == 0 else rf"(?:[^{{}}]++|\{{{braces(depth - 1)}\}})*+"


LETTER = rf"(?:[^\PL{UNSPACED}]|\pM)"  # Of a script that has spaces between its words.
ATTRIBUTES = r"""(?:\s(?:[^<>"']|"[^"<]*+"|'[^'<]*+')*+|/)?"""
TAG = rf"<(?P<slash>/)?(?P<name>[A-Za-z_][\w:.-]*+|\d++){ATTRIBUTES}>"
COMMENT = r"<!--.{0,2000}?-->|<[!?][A-Za-z][^<>]*+>"
LINE_BREAK = r"\r?\n"
UNTRANSLATED = r"""\stranslate\s*=\s*["']?no\b|\bnotranslate\b"""
CODE_ELEMENTS = ("code", "kbd", "samp", "var", "pre", "ph", "xliff:g")  # Each is read as a word.
HIDDEN_ELEMENTS = ("script", "style", "bpt", "ept", "it")
BLOCK_NAME = "p|div|li|ul|ol|dt|dd|table|tr|td|th|h[1-6r]|blockquote|title|option"

_NO_TAG = r"(?!<[\w/!])"
_START = rf"(?:(?<![\w.+/\\@-])|(?<=[{UNSPACED}]))"  # Not the middle of a word or an address.
_NAME = r"[A-Za-z0-9_~+@-]++(?:\.[A-Za-z0-9_~+@-]++)*+"
_NOT_IN_URL = rf"""{UNSPACED}\s<>"`&()“”«»"""
_URL_PIECE = r"&(?!#?\w+;)|\([\w.,%-]*+\)"
_URL_PATH = rf"(?:&amp;|{_URL_PIECE}|[^{_NOT_IN_URL}])*(?:{_URL_PIECE}|[^{_NOT_IN_URL}.,;:!?'’\]])"
_FILE_ENDINGS = (
    "cfg|conf|cpp|css|csv|docx?|exe|gz|html?|ini|jpe?g|js|json|log|md|pdf|php|png|py|sh|sql|svg"
    "|toml|tsv|txt|xlsx?|xml|ya?ml|zip"
)
# A stored run of format 3 or 4 resumes only while these find in its text what they found then.
_PLACEHOLDERS = (
    # ICU, and then {name}, {0:.1f}, {{name}}, ${name}, %{name} and $NAME.
    rf"\{{\s*\w+\s*,\s*(?:plural|select|selectordinal|number|date|time)\b{braces(6)}\}}",
    rf"\{{\{{(?:{_NO_TAG}[^{{}}\n])*+\}}\}}\}}?|\{{%(?:{_NO_TAG}[^{{}}\n])*\%\}}",
    r"[$%#]?\{ ?[^\s{}<>]*+ ?\}|(?<!\w)\$[A-Z_]{2,}[A-Z0-9_]*\b",
    # printf, and Qt's %1. After a digit the sign means per cent.
    r"(?<!\d)%(?:\d+\$|\(\w+\))?[-+#0]*+(?:\d++|\*)?(?:\.(?:\d++|\*))?(?:hh?|ll?|[Ljzt])?"
    r"[diouxXeEfFgGcsrp@]|%%|(?<!\d)%[1-9](?!\d)",
    # Addresses.
    rf"{_START}(?:[a-z]{{2,10}}://|mailto:|www\.){_URL_PATH}",
    rf"{_START}[A-Za-z0-9_][A-Za-z0-9_.+-]*+@[A-Za-z0-9-]++(?:\.[A-Za-z0-9-]++)++",
    rf"{_START}(?:[A-Za-z0-9-]++\.)+(?:com|org|net|edu|gov|io)\b(?:/(?:{_URL_PATH})?)?",
    # Paths and file names. A slash also joins words, as in "and/or", so one slash is too little.
    rf"{_START}(?:(?:~|\.\.?|/\.?{_NAME})(?:/\.?{_NAME})++/?|(?:[A-Z]:|\\)(?:\\{_NAME})++\\?)",
    rf"{_START}(?:[A-Za-z0-9_-]++[./])*[A-Za-z0-9_-]++\.(?:{_FILE_ENDINGS})\b",
    # Code.
    rf"(?<![\w`])`{_NO_TAG}[^\s`](?:(?:{_NO_TAG}[^`\n])*[^\s`])?`(?!\w)",
    rf"{_START}[A-Za-z_][A-Za-z0-9_.]*+\(\)|(?<!\S)--[a-z][a-z0-9_-]++(?:={_NAME})?",
)
PLACEHOLDER = "|".join(_PLACEHOLDERS)
ICU_CHOICE = r"\{\s*\w+\s*,\s*(?:plural|select|selectordinal)\s*,"
# A program fills these in the order in which they stand.
UNNUMBERED = r"%[-+#0-9*.]*[hlLjzt]*[a-zA-Z@]|\{(?:[:!].*)?\}"
# Where RE2 cannot look behind, it passes over these, so that no pattern starts inside them.
PLAIN_WORD = rf"\d+(?:[.,]\d+)*%[a-z]+|(?:{LETTER}|\d)(?:{LETTER}|[\d_.+/\\@-])*"

_COMPARED = r"<[A-Za-z]\w*+(?: [^\s<>=\"/%{$]++){2,} ?>"
NUMBER = r"\p{Nd}+(?:[.,]\p{Nd}+)*"
# These look like markup, but are read.
_PROSE = (
    rf"<\d++ +[^\s/<%{{$]|\b\w++{_COMPARED}|{_COMPARED} ?\d",  # <10 and >20, x<y and so z>0
    r"<<[A-Za-z][^\s<>]*+ ",  # <<A quotation>>
    r"%[a-z]{5,}|\b\d++ %[a-z]{3,}",  # %discount
    r"\$\d(?:[.,]?\d|[a-z]| thousand| [a-z]{1,2}illion)",  # An amount, unlike the placeholder $1.
)
PROSE = "|".join(_PROSE)
# The line's own "[1]", such as a footnote, must not be taken for one of our marks.
OWN_MARK = r"\[ ?[0-9]+ ?\]"
_IN_NAME = r"[\pL\pM\pN_]"  # In place of \w, where no sign closes the name.
_TOKENS = (
    # Sphinx's roles and literals.
    r"(?<!\w)(?::[a-z][\w-]*+){1,2}:`[^`\n]++`|``[^\s`'](?:[^`\n']*[^\s`'])?``",
    # $1, $name, $name$, $t(key), @:key, __name__, [[name]] and %NAME%.
    rf"(?<!\w)\$(?:[1-9]|t\([^\s()<>]++\)|[A-Za-z_]{_IN_NAME}*+\$?)",
    rf"(?<!\w)@:{_IN_NAME}++(?:\.{_IN_NAME}++)*+",
    r"(?<!\w)__[A-Za-z0-9]++(?:[_.][A-Za-z0-9]++)*+__",
    r"\[\[[\w.-]++\]\]|%[A-Z][A-Z0-9_]++%",
    # Emoji codes and :name, and then mentions and hashtags.
    r"(?<![\w:]):(?:[a-z0-9_+-]*[a-z][a-z0-9_+-]*+:|[a-z_][A-Za-z0-9_]++)",
    rf"(?<![\w@&#])[@#]{LETTER}(?:{LETTER}|[\d_])*+",
)
TOKEN = "|".join(_TOKENS)
ALTERNATIVES = r"\|"  # It parts a message's plural forms, or a table's cells.
ENTITY = r"&(?:[A-Za-z][A-Za-z0-9]{1,30}|#[0-9]{1,7}|#[xX][0-9a-fA-F]{1,6});"
# Moses's tokenizer writes these for signs that are no XML, so a model may know them as words.
TOKENISED_ENTITY = "&(?:apos|quot|#91|#93|#124);"

_SYNTAX = regex.compile(
    r"""
      (?P<lookaround> \(\?<?[=!]
        (?P<inside> (?: \\. | (?&class) | [^()] | \( (?&inside) \) )*+ ) \) )
    | (?P<class> \[ (?: \\. | [^\]] )++ \] )
    | (?P<group> \( (?: \?P<\w+> | \?: )? )
    | (?P<greedy> [*+?] ) \+
    | (?P<bounded> \{0,\d{4}\} )
    | \\.
    """,
    regex.VERBOSE,
)
# RE2's own \w knows only ASCII, and this one takes all other characters too. Each list of Unicode's
# letters costs 1,500 instructions. With a dozen in one pattern, RE2 logs an error at every match.
_WORD_CHARACTER = r"\w\x{80}-\x{10ffff}"


def for_re2(pattern: str) -> str:
    """Converts a pattern to RE2's syntax, without its lookarounds or any group that captures."""

    def converted(found: "regex.Match[str]") -> str:
        text: str = found[0]
        if found["lookaround"]:
            return ""
        if found["group"]:
            return "(?:"
        if found["bounded"]:  # RE2 counts only to 1,000, and never backtracks.
            return "*"
        if text.startswith("["):
            return text.replace(r"\w", _WORD_CHARACTER)
        return found["greedy"] or (f"[{_WORD_CHARACTER}]" if text == r"\w" else text)

    return str(_SYNTAX.sub(converted, pattern))
