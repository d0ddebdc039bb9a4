"""What the module of a kind of file is given: the file, the translator and the user's wishes."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from tfaf.errors import UserError
from tfaf.text.readers.archives import display_name
from tfaf.text.spelling import Spelling
from tfaf.translation.documents.parts import Part, spelled
from tfaf.translation.documents.segments import Outcome, TranslateWithWarnings, translate_segments
from tfaf.translation.engines.results import LineWarning


class Review(NamedTuple):
    """Holds a segment that a person should check."""

    where: str  # Such as `line 3`, `cue 12` or `key menu.open`.
    source: str
    translation: str
    warnings: Sequence[LineWarning]


class Segment(NamedTuple):
    where: str
    parts: Sequence[Part]


@dataclass(frozen=True)
class Request:
    path: Path
    translate: TranslateWithWarnings
    encoding: str | None = None  # By default UTF-8, unless the format has the file declare it.
    source_language: str | None = None
    target_language: str | None = None
    spelling: Spelling = field(default_factory=Spelling)  # The source's.
    skip_keys: re.Pattern[str] | None = None
    keep: Sequence[re.Pattern[str]] = ()  # The translator protects these by itself.
    remembered: Callable[[str], str | None] = lambda source: None  # By a translation memory.
    on_review: Callable[[Review], None] = lambda review: None

    def translated(self, segments: Sequence[Segment]) -> list[Outcome]:
        """Translates the segments, and reports those that have warnings."""
        parts = [each.parts for each in segments]
        outcomes = translate_segments(parts, self.translate, escaped=True)
        for segment, outcome in zip(segments, outcomes, strict=True):
            self.report(segment, outcome)
        return outcomes

    def report(self, segment: Segment, outcome: Outcome) -> None:
        if outcome.warnings:
            texts = spelled(segment.parts), spelled(outcome.parts)
            self.on_review(Review(segment.where, *texts, outcome.warnings))

    def rewording(self, readable: Callable[[str], str]) -> "Request":
        """Returns a copy that passes the texts of each review through `readable`."""

        def on_review(review: Review) -> None:
            texts = readable(review.source), readable(review.translation)
            self.on_review(Review(review.where, *texts, review.warnings))

        return replace(self, on_review=on_review)

    def skips(self, *keys: str | None) -> bool:
        return any(self.skip_keys.search(key) for key in keys if key and self.skip_keys)

    def error(self, expected: str, detail: object) -> UserError:
        return UserError(f"{display_name(self.path)} is not valid {expected}: {detail}")
