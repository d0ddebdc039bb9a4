"""The commands. Each parses flags, calls the library and prints.

They import TensorFlow only once flags and settings are known to be good.
"""
