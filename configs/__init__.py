"""The presets, installed as `tfaf.configs`."""
