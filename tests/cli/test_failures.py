import configparser
import contextlib
import os
import resource

import pytest
import tensorflow as tf

from tests.helpers import DEV_SOURCES, STORED, write_lines
from tfaf import UserError
from tfaf.cli.failures import explain
from tfaf.training.summaries import SummaryWriter

pytestmark = pytest.mark.integration


@contextlib.contextmanager
def files_of_at_most(size):
    """Makes real writes fail, as a full disk does."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def test_a_write_that_fails_in_tensorflow_is_named(tmp_path):
    board = SummaryWriter(tmp_path)
    with pytest.raises(tf.errors.OpError) as caught, files_of_at_most(50):
        board.scalars(1, {"nll": 1.0})
    assert explain(caught.value).startswith("cannot write: File too large")


def test_a_path_that_tensorflow_cannot_take_is_named(tmp_path):
    with pytest.raises(UserError, match="needs a path in UTF-8"):
        SummaryWriter(tmp_path / os.fsdecode("café".encode("cp1252")))


def test_an_export_is_refused_where_it_could_not_be_loaded(tfaf, tmp_path, stored_translator):
    flags = [f"--model={STORED}/subwords", f"--output_dir={tmp_path}/[new]"]
    assert "use a path without [" in tfaf("export", *flags, fails=True)
    assert not list(tmp_path.iterdir())


def test_a_lack_of_memory_is_named():
    # Made by hand, since the allocator waits ten seconds before it raises this.
    error = tf.errors.ResourceExhaustedError(None, None, "OOM when allocating tensor")
    assert explain(error).startswith("out of memory")


def test_a_full_device_is_named(tfaf, tmp_path, stored_translator):
    source = write_lines(tmp_path / "in", DEV_SOURCES[:2])
    flags = [f"--model={STORED}/subwords", f"--input={source}", "--output=/dev/full"]
    assert "No space left on device; make room" in tfaf("translate", *flags, fails=True)


def test_a_fault_in_the_program_keeps_its_traceback():
    assert explain(KeyError("x")) is None
    assert explain(tf.errors.InvalidArgumentError(None, None, "shapes differ")) is None


def test_the_version_is_the_packages(tfaf):
    setup = configparser.ConfigParser()
    setup.read(STORED.parents[2] / "setup.cfg")
    assert tfaf("--version") == f"tfaf {setup['metadata']['version']}\n"
