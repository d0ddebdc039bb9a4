"""Chooses the command, and turns a user's mistake into one line."""

import copy
import importlib
import importlib.metadata
import io
import logging
import os
import signal
import sys
from collections.abc import Sequence
from types import ModuleType

from absl import flags
from absl import logging as absl_logging
from tqdm import tqdm

from tfaf.cli.failures import explain
from tfaf.cli.overwriting import refuse_overwriting
from tfaf.cli.runtime import set_runtime_defaults, set_verbosity
from tfaf.errors import Interrupted, UserError

COMMANDS = (
    "prepare",
    "import",
    "train",
    "distill",
    "translate",
    "score",
    "evaluate",
    "align",
    "export",
    "serve",
    "experiment",
)
_MODULES = {"import": "import_model"}  # No module can be imported under a keyword's name.
_FULL_HELP = {"--helpfull", "-helpfull"}
_HELP = {"--help", "-help", "-h", "--helpshort", *_FULL_HELP}
_FLAG_FILE_HELP = f"  --{'flagfile':<18}Read more flags from this file, one a line."
_NO_HELP = "(no help available)"  # What absl gives a flag that has none.


def main(argv: Sequence[str] | None = None) -> int:
    """Runs a command as a process of its own, and returns the exit status."""
    if argv is None and sys.getfilesystemencoding() != "utf-8":
        # TensorFlow takes only UTF-8 names, and Python fixes their encoding as it starts.
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])
    set_runtime_defaults()
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="surrogateescape", newline="\n")
    logger = logging.getLogger("tfaf")
    logger.setLevel(logging.INFO)
    logger.addHandler(_AboveProgressBars())
    logger.propagate = False
    signal.signal(signal.SIGTERM, _interrupt)
    return run(sys.argv[1:] if argv is None else argv)


def run(argv: Sequence[str]) -> int:
    try:
        _dispatch(argv)
        sys.stdout.flush()
    except BrokenPipeError:
        # Python flushes once more as it exits, and would report the closed pipe then.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except KeyboardInterrupt as stop:
        signal_number = getattr(stop, "signal_number", signal.SIGINT)
        return _fail(str(stop) or "interrupted", 128 + signal_number)
    except Exception as error:
        if message := explain(error):
            return _fail(message)
        raise
    return 0


def _dispatch(argv: Sequence[str]) -> None:
    if argv and argv[0] == "--version":
        print(f"tfaf {importlib.metadata.version('tfaf')}")
        return
    if not argv or argv[0] in _HELP:
        print("Train translation models with attention forcing.\n")
        print("Usage: tfaf COMMAND [--help], or tfaf --version\n")
        for name in COMMANDS:
            print(f"  {name:<11} {_command(name).__doc__}")
        return
    if argv[0] not in COMMANDS:
        raise UserError(f"unknown command {argv[0]}; choose from {', '.join(COMMANDS)}")
    command, values = _command(argv[0]), flags.FlagValues()
    command.define_flags(values)
    if _HELP & set(argv):
        print(f"tfaf {argv[0]}: {command.__doc__}\n\n{_flag_help(values)}\n")
        if _FULL_HELP & set(argv):
            print(f"Flags of every command:\n\n{_flag_help(_common_flags())}\n{_FLAG_FILE_HELP}")
        else:
            print("--helpfull adds the flags that every command takes.")
        return
    values.append_flag_values(_common_flags())
    try:
        if extra := values(argv)[1:]:
            raise UserError(f"unexpected argument {extra[0]}; write flags as --name=value")
    except flags.Error as error:
        raise UserError(f"{str(error).rstrip('.')}; see tfaf {argv[0]} --help") from None
    for flag in map(values.__getitem__, values):
        if flag.present > 1 and not isinstance(flag, flags.MultiFlag):
            raise UserError(f"--{flag.name} is given {flag.present} times; give it once")
    if values["verbosity"].present:
        set_verbosity(values.verbosity)
    refuse_overwriting(argv[0], values)
    command.run(values)


def _common_flags() -> flags.FlagValues:
    verbosity = copy.deepcopy(flags.FLAGS["verbosity"])  # A flag counts its uses.
    verbosity.help = (
        "How much is logged: -2 only errors, -1 warnings too, 0 progress too, which is the "
        "default, and 1 TensorFlow's own notices too. -v is short for it."
    )
    verbosity.default = absl_logging.INFO
    values = flags.FlagValues()
    flags.DEFINE_flag(verbosity, values)
    return values


def _command(name: str) -> ModuleType:
    return importlib.import_module(f"tfaf.cli.{_MODULES.get(name, name)}")


def _flag_help(values: flags.FlagValues) -> str:
    entries = []
    for name in values:
        flag = values[name]
        if flag.help == _NO_HELP or name == flag.short_name:
            continue
        default = f" Default: {flag.default}." if flag.default else ""
        text = f"{flag.help.split(';' + os.linesep)[0]}{default}"
        entries.append(flags.text_wrap(text, 100, " " * 22, f"  --{name:<18}"))
    return "\n".join(entries)


def _fail(message: str, status: int = 1) -> int:
    tqdm.write(f"tfaf: {' '.join(message.splitlines())}", sys.stderr)
    return status


def _interrupt(signal_number: int, _: object) -> None:
    raise Interrupted(signal_number)


class _AboveProgressBars(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        label = "Warning: " if record.levelno >= logging.WARNING else ""
        tqdm.write(label + record.getMessage(), sys.stderr)
