"""LibreTranslate's API, a health check and the page, as a WSGI application."""

import dataclasses
import importlib.resources
import re
import threading
from collections.abc import Mapping, Sequence
from concurrent.futures import CancelledError
from typing import Any, NamedTuple

import flask
from werkzeug import exceptions

from tfaf.errors import UserError
from tfaf.serving.access import Access
from tfaf.serving.batching import Batcher, Line
from tfaf.text.directions import choose_direction
from tfaf.text.readers.languages import UNDETERMINED, Languages, is_same_language
from tfaf.translation.documents.html import translate_fragment
from tfaf.translation.documents.segments import Translate
from tfaf.translation.engines.lines import checked_text
from tfaf.translation.engines.results import DetailedHypothesis

MAX_LINES = 2000  # Of one request.
_LONGEST_CODE = 64  # Of a language.
_LINE = re.compile(r"\S(?:[^\r\n]*\S)?")  # Without the white space around it.
_TYPING_PAUSE_MILLISECONDS = 400  # After which a client should ask for a translation.


@dataclasses.dataclass(frozen=True)
class Settings:
    """Holds the server's limits and languages. If a language is None, a request may name any."""

    source_language: str | None
    target_language: str | None
    max_characters: int
    max_requests: int
    access: Access = dataclasses.field(default_factory=Access)
    # Those of a model that has several. The two languages are then only its default.
    directions: Sequence[Languages] = ()

    @property
    def usual(self) -> Languages:
        return Languages(self.source_language, self.target_language)

    @property
    def max_bytes(self) -> int:
        """Returns a body's limit. An escaped character takes up to 12 bytes in JSON or a form."""
        return 12 * self.max_characters + 65_536

    @property
    def too_large(self) -> str:
        """Says why a body of over `max_bytes` is refused."""
        limit = f"{self.max_characters:,} characters"
        return f"the request is too large, and the limit is {limit}; split it"


def _translate_text(text: str, translate: Translate) -> str:
    translations = iter(translate(_LINE.findall(text), False))
    return _LINE.sub(lambda _: next(translations), text)


_FORMATS = {"text": _translate_text, "html": translate_fragment}


class _Request(NamedTuple):
    texts: list[str]
    is_list: bool
    format: str
    detects: bool
    alternatives: int
    details: bool
    direction: Languages | None


def create_app(batcher: Batcher, settings: Settings) -> flask.Flask:
    app = flask.Flask(__name__, static_folder=None)
    app.config["MAX_FORM_MEMORY_SIZE"] = settings.max_bytes
    places = threading.Semaphore(settings.max_requests)
    directions = [each.standard() for each in settings.directions] or [settings.usual]
    first = settings.usual.standard() if settings.usual in settings.directions else directions[0]
    source, target = (code or UNDETERMINED for code in first)

    @app.before_request
    def refuse_strangers() -> None:
        headers = flask.request.headers
        if refusal := settings.access.refusal(headers.get("Host"), headers.get("Origin")):
            raise exceptions.Forbidden(refusal)

    @app.post("/translate")
    def translate() -> dict[str, Any]:
        if not places.acquire(blocking=False):
            busy = f"the server already has {settings.max_requests} requests; try again shortly"
            raise exceptions.TooManyRequests(busy, retry_after=1)
        try:
            request = _read_request(_fields(), settings)
            answers = _answer(request, batcher)
        finally:
            places.release()
        if request.detects:  # The source language is assumed, and not detected.
            own = request.direction.standard().source if request.direction else source
            assumed = {"language": own, "confidence": 0}
            answers["detectedLanguage"] = [assumed] * len(request.texts)
        return answers if request.is_list else {key: each[0] for key, each in answers.items()}

    @app.get("/languages")
    def languages() -> list[dict[str, Any]]:
        targets: dict[str, list[str]] = {}
        for direction in directions:
            read, written = (code or UNDETERMINED for code in direction)
            targets.setdefault(read, []).append(written)
            targets.setdefault(written, [])
        return [{"code": code, "name": code, "targets": own} for code, own in targets.items()]

    @app.get("/frontend/settings")
    def frontend_settings() -> dict[str, Any]:
        sides = {"source": source, "target": target}
        return {
            "charLimit": settings.max_characters,
            "frontendTimeout": _TYPING_PAUSE_MILLISECONDS,
            "language": {side: {"code": code, "name": code} for side, code in sides.items()},
            "supportedFilesFormat": [],
            **dict.fromkeys(["apiKeys", "keyRequired", "suggestions", "filesTranslation"], False),
        }

    @app.get("/health")
    def health() -> dict[str, str]:
        return {"status": "ok"}

    @app.get("/")
    def page() -> str:
        return importlib.resources.files(__package__).joinpath("page.html").read_text("utf-8")

    @app.errorhandler(exceptions.HTTPException)
    def refuse(error: exceptions.HTTPException) -> Any:
        headers = [header for header in error.get_headers() if header[0] != "Content-Type"]
        message = settings.too_large if error.code == 413 else error.description
        return {"error": message}, error.code, headers

    @app.errorhandler(UserError)
    @app.errorhandler(CancelledError)  # Its client has gone, so nobody reads this.
    def refuse_input(error: Exception) -> Any:
        return {"error": str(error)}, 400

    @app.after_request
    def allow_other_origins(response: flask.Response) -> flask.Response:
        origin = flask.request.headers.get("Origin")
        response.headers.update(settings.access.cross_origin_headers(origin))
        response.vary.add("Origin")
        return response

    return app


def _fields() -> Mapping[str, Any]:
    if not flask.request.is_json:
        form = flask.request.values
        texts = form.getlist("q")
        return {**form.to_dict(), "q": texts} if len(texts) > 1 else form
    try:
        fields = flask.request.get_json(silent=True)
    except RecursionError:
        fields = None
    if not isinstance(fields, dict):
        raise UserError("the body is not a JSON object; send one with q, source and target")
    return fields


def _read_request(fields: Mapping[str, Any], settings: Settings) -> _Request:
    for name in ("q", "source", "target"):
        if not fields.get(name):
            raise UserError(f"{name} is missing; send q, source and target")
    is_list, detects = isinstance(fields["q"], list), fields["source"] == "auto"
    texts = fields["q"] if is_list else [fields["q"]]
    if not all(isinstance(text, str) for text in texts):
        raise UserError("q should be a string, or a list of strings")
    texts = checked_text(texts, 1)
    _check_size(sum(map(len, texts)), settings.max_characters, "characters")
    _check_size(len(texts), MAX_LINES, "texts")
    direction = _direction(
        Languages(None if detects else str(fields["source"]), str(fields["target"])), settings
    )
    format = str(fields.get("format") or "text")
    if format not in _FORMATS:
        raise UserError(f"format cannot be {format}; choose from {', '.join(_FORMATS)}")
    alternatives = str(fields.get("alternatives") or 0)
    if not re.fullmatch("[0-9]{1,4}", alternatives):
        raise UserError(f"alternatives cannot be {alternatives}; it should be a small whole number")
    details = str(fields.get("details")).lower() in ("true", "1")
    return _Request(texts, is_list, format, detects, int(alternatives), details, direction)


def _check_size(size: int, limit: int, unit: str) -> None:
    if size > limit:
        raise UserError(f"the request has {size:,} {unit}, and the limit is {limit:,}; split it")


def _direction(asked: Languages, settings: Settings) -> Languages | None:
    """Checks a request's languages, and returns its direction if the model has several."""
    if any(len(code or "") > _LONGEST_CODE for code in asked):
        raise UserError("source and target should be the codes of languages, such as en")
    if settings.directions:
        return choose_direction(settings.directions, asked, settings.usual, "source and target")
    for side, code, known in zip(Languages._fields, asked, settings.usual, strict=True):
        if code and known and not is_same_language(code, known):
            raise UserError(f"{code} is not supported; this model's {side} language is {known}")
    return None


def _answer(request: _Request, batcher: Batcher) -> dict[str, list[Any]]:
    """Returns each key of the response, with a value for each text.

    The texts are read once to collect all their lines, so that these can share batches, and then
    again to put the translations in.
    """
    rewrite = _FORMATS[request.format]

    def lines_of(text: str) -> list[Line]:
        lines: list[Line] = []

        def collect(texts: list[str], escaped: bool) -> list[str]:
            lines.extend(Line(each, escaped, request.details, request.direction) for each in texts)
            return texts

        rewrite(text, collect)
        return lines

    def translation(text: str, rank: int = 0) -> str:
        def look_up(texts: list[str], escaped: bool) -> list[str]:
            rows = (
                found[Line(each, escaped, request.details, request.direction)] for each in texts
            )
            return [row[min(rank, len(row) - 1)].text for row in rows]

        return rewrite(text, look_up)

    def alternatives(text: str) -> list[str]:
        ranks = range(min(max(map(len, found.values()), default=0), request.alternatives + 1))
        return list(dict.fromkeys(translation(text, rank) for rank in ranks))[1:]

    lines = list(map(lines_of, request.texts))
    found = _search([line for own in lines for line in own], batcher)
    answers: dict[str, list[Any]] = {"translatedText": list(map(translation, request.texts))}
    if request.alternatives:
        answers["alternatives"] = list(map(alternatives, request.texts))
    if request.details:
        answers["details"] = [[_details(line, found[line][0]) for line in own] for own in lines]
    return answers


def _search(lines: list[Line], batcher: Batcher) -> dict[Line, list[DetailedHypothesis]]:
    _check_size(len(lines), MAX_LINES, "lines")
    distinct = list(dict.fromkeys(lines))
    abandoned = flask.request.environ.get("waitress.client_disconnected", lambda: False)
    results = dict(zip(distinct, batcher.translate(distinct, abandoned), strict=True))
    for line, result in results.items():
        if result.error:
            raise UserError(f'the line that begins "{line.text[:30]}" is {result.error}')
    return {line: result.hypotheses for line, result in results.items()}


def _details(line: Line, best: DetailedHypothesis) -> dict[str, Any]:
    return {
        "source": line.text.split(),
        "target": best.text.split(),
        "links": best.links,
        "confidence": round(best.confidence, 6),
        "warnings": [warning._asdict() for warning in best.warnings],
    }
