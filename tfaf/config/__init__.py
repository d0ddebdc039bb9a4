"""Settings: their schema, and reading them from presets, files and overrides."""

from tfaf.config.keys import flatten
from tfaf.config.loading import dump_config, load_config, load_config_over, override, parse_config
from tfaf.config.schema import Config

__all__ = [
    "Config",
    "dump_config",
    "flatten",
    "load_config",
    "load_config_over",
    "override",
    "parse_config",
]
