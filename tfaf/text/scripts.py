"""The scripts that put no spaces between words. Each pattern matches one character."""

import re

_HAN = "\u2e80-\u2fdf\u3400-\u9fff\uf900-\ufaff\U00020000-\U000323af"
_KANA = "\u3041-\u30ff\u31f0-\u31ff\uff66-\uff9f"
# Their punctuation, bopomofo and the full-width forms.
_CHINESE_AND_JAPANESE = f"{_HAN}{_KANA}\u3001-\u3040\u3100-\u312f\uff01-\uff65"
# Thai, Lao, Tibetan, Burmese, Khmer, the Tai scripts, Balinese, Yi and Javanese. These do put a
# space between sentences.
_OTHERS = (
    "\u0e00-\u109f\u1780-\u17ff\u1950-\u19df\u1a20-\u1aaf\uaa80-\uaadf\u1b00-\u1b7f"
    "\ua000-\ua4cf\ua980-\ua9df"
)

HAN = re.compile(f"[{_HAN}]")
UNSPACED = _CHINESE_AND_JAPANESE + _OTHERS  # For use inside a class.
UNSPACED_WORDS = re.compile(f"[{UNSPACED}]")
UNSPACED_SENTENCES = re.compile(f"[{_CHINESE_AND_JAPANESE}]")
