"""Translate over HTTP, with LibreTranslate's API and a page."""

import functools
import importlib
import logging

from absl import flags

from tfaf.cli import common
from tfaf.config.search_options import REPAIR_BEAM, SearchOptions
from tfaf.errors import deferred_signals, needing_extra
from tfaf.text.readers.languages import languages_of

logger = logging.getLogger(__name__)

_NUMBERS = {  # The default, the least, the most, and the help.
    "port": (5000, 0, 65_535, "0 takes any free port."),
    "batch_size": (None, 1, 1000, "Lines at a time. By default 64, or 512 on a GPU."),
    "max_characters": (50_000, 1, 10**7, "A longer request is refused."),
    "max_requests": (64, 1, 1000, "While this many are waiting or in progress, more are refused."),
}
_ALLOWANCES = {
    "allow_origin": "Let the pages of this origin, such as https://example.org, call the server.",
    "allow_host": "On a loopback address, answer to this name too, such as a proxy's.",
}


def define_flags(values: flags.FlagValues) -> None:
    common.define_model_flags(values, reads_text=False)
    common.define_text(values, "host", "0.0.0.0 admits other machines too.", "127.0.0.1")
    for name, text in _ALLOWANCES.items():
        flags.DEFINE_multi_string(name, [], f"{text} May be repeated, and * allows all.", values)
    for name, (default, least, most, text) in _NUMBERS.items():
        flags.DEFINE_integer(name, default, text, least, most, flag_values=values)
    common.define_translation_flags(values)


def run(values: flags.FlagValues) -> None:
    with needing_extra("serve", "serving needs"):
        for module in ("flask", "langcodes", "waitress"):
            importlib.import_module(module)
    from tfaf.serving.access import Access
    from tfaf.serving.api import Settings
    from tfaf.serving.batching import Batcher, Search
    from tfaf.serving.server import listen, serve, url_of
    from tfaf.serving.turns import on_all_cores, search_in_turns

    access = Access.parse(values.allow_origin, values.allow_host)
    # A model of several directions needs a default only for what belongs to one of them.
    has_default = (
        values.source_language or values.target_language or values.glossary or values.memory
    )
    model = common.chosen_model(values) if has_default else common.named_models(values)[0]
    options, arguments = common.search_options(values), common.translation_arguments(values, model)
    with listen(values.host, values.port) as listener:  # A port in use is refused before the wait.
        translator = common.load_translator(values, options, needs_network=False, model=model)
        directions = model.directions.pairs if model.directions else []
        usual = languages_of(translator.config.text, values.source_language, values.target_language)
        if directions:
            usual = languages_of(translator.config.text)
        elif not all(usual):
            logger.warning(
                "The model's languages are not known, so /languages cannot list them. "
                "Give --source_language and --target_language."
            )
        first = (usual if usual in directions else directions[0]) if directions else None
        search: Search = functools.partial(search_in_turns, translator, **arguments)
        list(search(["One. Two."], direction=first))  # Traces the graphs before a client waits.
        chosen = SearchOptions.resolve(translator.config.search, **options)
        if chosen.repairs and chosen.beam_size == 1:
            list(search(["One. Two."], direction=first, beam_size=REPAIR_BEAM))
        access = access.on(listener.getsockname()[0], given_as=values.host)
        limits = values.max_characters, values.max_requests
        settings = Settings(
            *(usual if directions else usual.standard()), *limits, access, directions
        )
        logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # It logs each refusal.
        twin = on_all_cores(translator)
        alone = functools.partial(search_in_turns, twin, **arguments) if twin else None
        batcher = Batcher(search, values.batch_size or translator.engine.batch_size, alone)
        with deferred_signals() as stop:
            print(f"Serving on {url_of(listener)}", flush=True)
            serve(listener, batcher, settings, lambda: bool(stop.signal_number))
