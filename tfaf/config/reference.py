"""Writes docs/settings.md from the schema: `python -m tfaf.config.reference`."""

import json
import typing
from collections.abc import Iterator
from typing import Any

from pydantic.fields import FieldInfo

from tfaf.config.data import Split
from tfaf.config.methods import BUILT_IN
from tfaf.config.schema import Config
from tfaf.config.section import Section

_INTRODUCTION = """\
# Settings

<!-- Generated: python -m tfaf.config.reference > docs/settings.md -->

Settings come from a preset or a [YAML file](data.md) in `--config`, then from `--set=KEY=VALUE`.
A file starts from `small`, unless `extends:` names another preset or file. Paths in a file are
relative to that file, and paths in `--set` to the working directory. An unknown or repeated key is
an error. A setting's type decides how its value is read: `no` is text for `text.target_language`,
and `1e5` is a whole number for `train.max_steps`. `--set` takes paths and text as typed.

| Preset | For |
|---|---|
| `demo` | A first run, on a synthetic corpus, without a network |
| `small` | A recurrent model for your own raw text on a CPU. The default. |
| `transformer_tiny` | A Transformer for your own raw text on a CPU |
| `transformer_base` | A Transformer for your own raw text on a GPU |
| `finetune` | Fine-tuning any imported model |
| `t5_finetune` | The same, at the higher rate that T5 needs |
| `student` | A [student](distilling.md) that is cut from a Transformer |
| `student_new` | A new, narrow student of any model |
| `paper` | The paper's model and schedule, on your own tokenised text |
| `multi30k_enfr` | Tokenised Multi30k on a CPU, with a small model for comparing methods |
| `multi30k_enfr_best` | Our [best model](tuning.md#a-strong-baseline) for it |
| `multi30k_ende_transformer` | A Transformer for tokenised Multi30k English-German |
| `iwslt15_envi`, `iwslt15_enfr` | The paper's two tasks |
| `luong_gru`, `bahdanau_gru` | The [two orders of attention](attention.md), on Multi30k |

The defaults below are those of `small`, and every other preset states only how it differs.
"""
_METHOD_LIST = ", ".join(f"`{method.name}`" for method in BUILT_IN)
_METHODS = {"train.method": _METHOD_LIST, "experiment.methods": f"list of {_METHOD_LIST}"}
_BOUNDS = {"ge": "≥", "gt": ">", "le": "≤", "lt": "<"}
_NAMES = {int: "integer", float: "number", bool: "true, false", str: "text", type(None): "null"}


def settings_reference() -> str:
    lines = [_INTRODUCTION.rstrip()]
    lines += _table("General", [_row("seed", Config.model_fields["seed"])])
    for name, field in Config.model_fields.items():
        if isinstance(field.default, Section):
            lines += _table(name, list(_rows(f"{name}.", type(field.default))))
    return "\n".join(lines) + "\n"


def _table(title: str, rows: list[str]) -> list[str]:
    header = ["| Setting | Values | Default | Meaning |", "|---|---|---|---|"]
    return ["", f"## {title}", "", *header, *rows]


def _rows(prefix: str, section: type[Section]) -> Iterator[str]:
    for name, field in section.model_fields.items():
        yield _row(prefix + name, field)
        if prefix + name == "data.train":
            yield from _rows("data.train.", Split)


def _row(key: str, field: FieldInfo) -> str:
    default = json.dumps(field.default).replace('"', "")
    values = _METHODS.get(key) or _values(field.annotation, field.metadata)
    return f"| `{key}` | {values} | `{default}` | {field.description} |"


def _values(annotation: Any, limits: Any = ()) -> str:
    origin, members = typing.get_origin(annotation), typing.get_args(annotation)
    if origin is typing.Annotated:
        notes = [note for member in members[1:] for note in getattr(member, "metadata", [member])]
        return _values(members[0], notes)
    if origin is typing.Literal:
        return ", ".join(f"`{member}`" for member in members)
    if origin is tuple:
        return f"list of {_values(members[0]).replace(', text', ' or text')}"
    if origin is dict:
        return "files by name" if members[1] is Split else "settings by name"
    if origin:
        return ", ".join(_values(member, limits) for member in members)
    bounds = [
        f"{sign} {getattr(limit, name):,}"
        for limit in (limits if annotation in (int, float) else ())
        for name, sign in _BOUNDS.items()
        if hasattr(limit, name)
    ]
    name = _NAMES.get(annotation, "files" if annotation is Split else "path")
    return f"{name} {' and '.join(bounds)}".strip()


if __name__ == "__main__":
    print(settings_reference(), end="")
