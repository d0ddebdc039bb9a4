"""Settings: their schema, and reading them from presets, files and overrides."""

from tfaf.config.loading import (
    dump_config,
    flatten,
    load_config,
    load_stored_config,
    override,
    parse_config,
)
from tfaf.config.schema import Config

__all__ = [
    "Config",
    "dump_config",
    "flatten",
    "load_config",
    "load_stored_config",
    "override",
    "parse_config",
]
