import re

import pytest

from tfaf.translation.documents.formats import format_of, translate_document
from tfaf.translation.documents.request import Request
from tfaf.translation.documents.segments import Translation
from tfaf.translation.engines.results import LineWarning

KEPT = re.compile(r"(<[^<>]*>|&\w+;|%(?:\(\w+\))?\w+|\{\w+\}|\$\w+)")


class Translator:
    """Writes capitals, which show exactly what was taken for text, or else a given answer."""

    def __init__(self):
        self.lines, self.reviews, self.answers = [], [], {}

    def __call__(self, lines, escaped):
        self.lines += lines
        return [
            Translation(self.answers.get(line, self.capitals(line)), self.warnings(line))
            for line in lines
        ]

    @staticmethod
    def capitals(line):
        return "".join(own if n % 2 else own.upper() for n, own in enumerate(KEPT.split(line)))

    @staticmethod
    def warnings(line):
        return [LineWarning("changed_number", 'the translation lacks "77"')] if "77" in line else []


@pytest.fixture
def translator():
    return Translator()


@pytest.fixture
def translated(tmp_path, translator):
    def of(name, content, **options):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        request = Request(path, translator, on_review=translator.reviews.append, **options)
        return translate_document(request, format_of(path))

    return of
