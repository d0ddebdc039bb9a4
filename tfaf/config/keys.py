"""Dotted names of settings: what each holds, and where it lies among the nested settings."""

import re
import typing
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any

from tfaf.config.data import FORMS, Split
from tfaf.config.methods import method_sections
from tfaf.config.schema import Config
from tfaf.config.section import Section
from tfaf.errors import UserError

ARMS = "experiment.arms"
EXTRA_TESTS = "data.extra_tests"
SECTIONS = frozenset(Config.model_fields) - {"seed"}
# Under these keys the user chooses a name, and one of these fields follows it.
_NAMED = {ARMS: Config.model_fields, EXTRA_TESTS: Split.model_fields}
_LISTS = ("train", "dev", "test")  # In `data`, these take one corpus or a list.
_FORM_KEYS = {key for form in FORMS for key in form}


def flatten(settings: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Returns nested settings as one mapping, keyed by their dotted names."""
    flat = {}
    for key, value in settings.items():
        if isinstance(value, Mapping) and value:
            flat.update(flatten(value, f"{prefix}{key}."))
        else:
            flat[f"{prefix}{key}"] = value
    return flat


def is_among(key: str, keys_and_sections: Collection[str]) -> bool:
    return any(f"{key}.".startswith(f"{name}.") for name in keys_and_sections)


def map_values(function: Callable[[str, Any], Any], value: Any, key: str = "") -> Any:
    """Applies `function(key, value)` to each plain value. A list's items have the list's key."""
    if isinstance(value, Mapping):
        return {
            name: map_values(function, inner, f"{key}.{name}" if key else str(name))
            for name, inner in value.items()
        }
    if isinstance(value, list | tuple):
        return [map_values(function, item, key) for item in value]
    return function(key, value)


def accepted_types(key: str) -> set[Any]:
    """Returns a setting's types, with `tuple` for a list, or an empty set for an unknown key."""
    parts = _split(key)
    if parts[:2] == ARMS.split("."):
        return accepted_types(parts[3]) if len(parts) > 3 else set()
    if parts[:2] == EXTRA_TESTS.split(".") and len(parts) > 2:
        del parts[2]
    types: set[Any] = {Config}
    if len(parts) > 1 and parts[0] in method_sections():
        types = {method_sections()[parts.pop(0)]}
    for part in (part for part in parts if not part.isdecimal()):
        classes = (kind for kind in types if isinstance(kind, type))
        section = next((kind for kind in classes if issubclass(kind, Section)), None)
        if section is None or part not in section.model_fields:
            return set()
        types = set(_types_in(section.model_fields[part].annotation))
    return types


def merge(settings: dict[str, Any], flat: Mapping[str, Any]) -> dict[str, Any]:
    """Writes one layer of dotted settings into nested ones."""
    for key, value in flat.items():
        if value is not None:
            _forget_other_forms(settings, key)
    for key, value in flat.items():
        if key in SECTIONS and value is None:
            continue
        *outer, name = _split(key, is_group=value is None or value == {})
        place = _group(settings, outer, key)
        if isinstance(place, list):
            place[_position(place, name, key)] = value
        elif value is None and ".".join(outer) in _NAMED:
            place.pop(name, None)
        elif value is None and key in _NAMED:
            place[name] = {}
        elif value != {} or (".".join(outer) in _NAMED and name not in place):
            place[name] = value
    return settings


def _split(key: str, is_group: bool = False) -> list[str]:
    """Splits at dots, but not inside a name that the user chose, nor inside an arm's setting."""
    for prefix, fields in _NAMED.items():
        if key.startswith(f"{prefix}."):
            rest = key.removeprefix(f"{prefix}.")
            if known := re.fullmatch(rf"(.+?)\.((?:{'|'.join(fields)})(?:\..+)?)", rest):
                return [*prefix.split("."), *known.groups()]
            return [*prefix.split("."), *([rest] if is_group else rest.split(".", 1))]
    return key.split(".")


def _group(settings: dict[str, Any], names: list[str], key: str) -> Any:
    """Returns the mapping or list that holds `key`, and creates it if need be."""
    place: Any = settings
    for name, following in zip(names, _split(key)[1:], strict=False):
        if isinstance(place, list):
            index = _position(place, name, key)
            place[index] = dict(place[index]) if isinstance(place[index], Mapping) else {}
            place = place[index]
            continue
        inner = place.get(name)
        if following.isdecimal() and name in _LISTS and key.startswith(f"data.{name}.{following}"):
            inner = list(inner) if isinstance(inner, list | tuple) else [inner] if inner else []
        elif name in _LISTS and isinstance(inner, list | tuple) and following not in _FORM_KEYS:
            raise UserError(
                f"data.{name} is a list; name one of its corpora, as in data.{name}.0.{following}"
            )
        elif not isinstance(inner, dict):
            inner = {}
        place[name] = inner
        place = inner
    return place


def _position(items: list[Any], number: str, key: str) -> int:
    """Returns `number` as an index into `items`, and adds an item if it is one past the last."""
    if int(number) > len(items):
        raise UserError(f"{key}: corpora are counted from 0, and the next would be {len(items)}")
    if int(number) == len(items):
        items.append({})
    return int(number)


def _forget_other_forms(settings: dict[str, Any], key: str) -> None:
    """Drops a split's inherited `source` and `target` when `key` names its `file`, and so on."""
    *outer, name = _split(key)
    if outer[:1] != ["data"] or name not in _FORM_KEYS:
        return
    split = _group(settings, outer, key)
    others = [other for form in FORMS if name not in form for other in form if split.get(other)]
    if others and not split.get(name):
        for other in (*others, "columns"):
            split.pop(other, None)


def _types_in(annotation: Any) -> Iterator[Any]:
    origin, members = typing.get_origin(annotation), typing.get_args(annotation)
    if origin is None or origin is typing.Literal:
        yield origin or annotation
    elif origin is typing.Annotated:
        yield from _types_in(members[0])
    else:
        yield from [origin] if origin in (tuple, dict) else []
        for member in members:
            yield from _types_in(member)
