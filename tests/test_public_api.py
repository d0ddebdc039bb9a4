import inspect
import re

import pytest

import tfaf


def definitions():
    for name in tfaf.__all__:
        yield name, (value := getattr(tfaf, name))
        for key in vars(value) if inspect.isclass(value) else ():
            member = getattr(value, key, None)
            is_ours = inspect.isroutine(member) and getattr(member, "__module__", "")[:4] == "tfaf"
            if is_ours and not key.startswith("_"):
                yield f"{name}.{key}", member


@pytest.mark.parametrize(("name", "definition"), dict(definitions()).items())
def test_a_docstring_starts_with_a_verb(name, definition):
    assert re.match(r"[A-Z][a-z]+s\b", inspect.getdoc(definition) or "") or _is_keras(name)


def _is_keras(name):
    """An override may keep the docstring of Keras's own method."""
    owner, _, key = name.partition(".")
    bases = getattr(tfaf, owner).__mro__ if key else ()
    return any(base.__module__.startswith("keras") and key in vars(base) for base in bases)
