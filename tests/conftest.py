import os
import shutil

import pytest
from hypothesis import settings

from tfaf.cli.runtime import set_runtime_defaults

if hasattr(os, "sched_setaffinity"):  # Lanes follow the cores, and decide the dropout masks.
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
set_runtime_defaults()
# The tests compare results that a GPU rounds differently. Child processes inherit this too.
ON_GPU = "TFAF_TEST_ON_GPU" in os.environ
if ON_GPU:
    os.environ |= {"NVIDIA_TF32_OVERRIDE": "0", "TF_DETERMINISTIC_OPS": "1"}
else:
    os.environ["CUDA_VISIBLE_DEVICES"] = "-1"
settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")

from tests.helpers import FORMAT_1, STORED  # noqa: E402


def pytest_configure():
    if ON_GPU:
        import tensorflow as tf

        if not tf.config.list_physical_devices("GPU"):
            raise pytest.UsageError(
                "TensorFlow sees no GPU; run bin/setup cuda on a machine with one"
            )
        tf.config.experimental.enable_tensor_float_32_execution(False)


def pytest_collection_modifyitems(items):
    """The slowest folders go first, so that neither process is left alone with one at the end."""
    items.sort(key=lambda item: item.path.parent.name not in ("experiment", "training", "models"))


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    os.environ["TFAF_CACHE"] = str(tmp_path_factory.mktemp("cache"))
    os.environ.pop("TFAF_MIRROR", None)


@pytest.fixture(scope="session", autouse=True)
def _cheaper_tracing():
    """TensorFlow records the Python stack of each traced operation, only for its error messages."""
    from tensorflow.python.util import tf_stack

    stack = tf_stack.extract_stack()
    tf_stack.extract_stack = lambda stacklevel=1: stack


@pytest.fixture(scope="session", autouse=True)
def _one_real_picture():
    """Every validation draws for TensorBoard. Only the first figure is rendered."""
    from tfaf.evaluation.pictures.heatmaps import card_figure, to_png
    from tfaf.training import summaries

    drawn = []

    def first_only(source, panel):
        drawn[:] = drawn or [to_png(card_figure(source, panel))]
        return drawn[0]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(summaries, "card_figure", first_only)
        patch.setattr(summaries, "to_png", lambda png: png)
        yield


@pytest.fixture(scope="session")
def translators():
    """Small trained models, by tokenizer."""
    from tfaf import Translator

    return {kind: Translator.load(STORED / kind) for kind in ("words", "subwords")}


@pytest.fixture
def stored_translator(translators, monkeypatch):
    """Commands get the subword model that is already loaded and traced, which saves seconds."""
    monkeypatch.setattr(
        "tfaf.translation.translator.Translator.load", lambda *_: translators["subwords"]
    )
    return translators["subwords"]


@pytest.fixture
def stored_run(tmp_path):
    """A finished run that a test may change."""
    return shutil.copytree(STORED / "words", tmp_path / "stored")


@pytest.fixture
def format_1_run(tmp_path):
    return shutil.copytree(FORMAT_1 / "words", tmp_path / "stored")


@pytest.fixture
def tfaf(capsys):
    """Runs a command in this process, and returns its output or its one-line refusal."""
    from tfaf.cli.main import run

    def command(*arguments, fails=False):
        capsys.readouterr()
        status = run([str(argument) for argument in arguments])
        output, errors = capsys.readouterr()
        assert bool(status) == fails, errors
        if fails:
            assert errors.count("\n") == 1, errors
        return errors if fails else output

    return command
