"""Reads YAML so that each setting's own type decides what `no`, `007` or `1e5` means."""

import re
from pathlib import Path
from typing import Any

import yaml

from tfaf.config.keys import accepted_types, flatten, map_values
from tfaf.errors import UserError

_TAG = "tag:yaml.org,2002:"


class _Scalar:
    """Holds a word that YAML takes for a truth value or a number, with its spelling."""

    def __init__(self, text: str, value: bool | float) -> None:
        self.text, self.value = text, value


class _Loader(yaml.SafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        """Refuses a repeated key, which would otherwise replace the first in silence."""
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(
                    problem=f"{key.value} is set twice", problem_mark=key.start_mark
                )
            seen.add(str(key.value))
            if isinstance(key, yaml.ScalarNode) and key.tag != f"{_TAG}merge":
                key.tag = f"{_TAG}str"
        return super().construct_mapping(node, deep)

    def construct_truth(self, node: yaml.ScalarNode) -> _Scalar:
        return _Scalar(node.value, self.construct_yaml_bool(node))

    def construct_number(self, node: yaml.ScalarNode) -> _Scalar | str:
        if re.fullmatch(r"[-+]?\d+", node.value):  # YAML would read 010 as eight.
            return _Scalar(node.value, int(node.value))
        if ":" in node.value:  # And 1:30 as ninety.
            return str(node.value)
        read = self.construct_yaml_int if node.tag == f"{_TAG}int" else self.construct_yaml_float
        return _Scalar(node.value, read(node))


_Loader.add_implicit_resolver(
    f"{_TAG}float", re.compile(r"[-+]?(\d+\.?\d*|\.\d+)[eE][-+]?\d+$"), list("-+.0123456789")
)
_Loader.add_constructor(f"{_TAG}bool", _Loader.construct_truth)
_Loader.add_constructor(f"{_TAG}int", _Loader.construct_number)
_Loader.add_constructor(f"{_TAG}float", _Loader.construct_number)
_Loader.add_constructor(f"{_TAG}timestamp", lambda _, node: node.value)


def parse_file(path: Path) -> dict[str, Any]:
    """Reads a YAML file's settings, keyed by their dotted names."""
    try:
        # Text pasted from a web page has no-break spaces, which YAML does not take for spaces.
        settings = yaml.load(path.read_bytes().decode("utf-8-sig").replace("\u00a0", " "), _Loader)
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}; check the path") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise UserError(
            f"{path}, line {line}: not utf-8 text; save settings files as UTF-8"
        ) from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise UserError(f"{path}, line {line}: {error.problem}; correct the YAML") from None
    except yaml.YAMLError as error:
        raise UserError(f"{path} is not YAML: {str(error).splitlines()[0]}") from None
    if not isinstance(settings, dict | None):
        raise UserError(f"{path} must hold settings as `key: value` lines")
    return flatten(map_values(_settle, settings or {}))


def parse_assignment(assignment: str) -> dict[str, Any]:
    """Parses one `KEY=VALUE`. Paths and text are taken as typed, `#` and `: ` too."""
    key, equals, text = assignment.partition("=")
    if not equals:
        raise UserError(f"--set={assignment} has no value; write --set=KEY=VALUE")
    types = accepted_types(key)
    is_quoted = str in types and re.fullmatch(r"""(["']).*\1""", text)
    if types - {type(None)} in ({str}, {Path}) and text != "null" and not is_quoted:
        return {key: text}
    try:
        return flatten(map_values(_settle, {key: yaml.load(text, _Loader)}))
    except yaml.YAMLError:
        raise UserError(f"the value in --set={assignment} is not YAML; quote it") from None


def _settle(key: str, value: Any) -> Any:
    if not isinstance(value, _Scalar):
        return value
    types = accepted_types(key)
    if type(value.value) not in types and types & {str, Path}:
        return value.text
    is_whole = isinstance(value.value, float) and value.value.is_integer()
    return int(value.value) if is_whole and int in types else value.value
