"""Translates a file of sentences at each turn. Each engine imports only its own libraries.

Arguments: ENGINE MODEL SOURCE_FILE
"""

import os
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from benchmarks.programs.requests import serve

BEAM_SIZE = 4
BATCH_SIZE = 32  # Of the other toolkits. Ours has its default.
PREFIX = "translate English to French: "
Translate = Callable[[list[str]], list[str]]


def longest_output(source_tokens: int) -> int:
    return 2 * source_tokens + 10


def with_tfaf(model: str) -> Translate:
    from tfaf import Translator

    translator = Translator.load(model)
    return lambda lines: translator.translate(lines, beam_size=BEAM_SIZE, repair=False)


def with_saved_model(folder: str) -> Translate:
    for name in ("TF_NUM_INTRAOP_THREADS", "TF_NUM_INTEROP_THREADS", "TF_CPU_ALLOCATOR_USE_BFC"):
        os.environ.pop(name, None)  # Our commands set these, and a caller does not.
    return with_tuned_saved_model(folder)


def with_tuned_saved_model(folder: str) -> Translate:
    import tensorflow as tf
    import tensorflow_text  # noqa: F401

    model = tf.saved_model.load(folder)

    def translate(lines: list[str]) -> list[str]:
        outputs = model.signatures["serving_default"](text=tf.constant(lines))
        return [text.decode() for text in outputs["translation"].numpy()]

    return translate


def with_transformers(name: str) -> Translate:
    import torch
    import transformers

    device = "cuda" if torch.cuda.is_available() else "cpu"
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(name).eval().to(device)

    def translate(lines: list[str]) -> list[str]:
        # The other engines sort by length themselves.
        order = sorted(range(len(lines)), key=lambda row: len(tokenizer.tokenize(lines[row])))
        found: dict[int, str] = {}
        for start in range(0, len(order), BATCH_SIZE):
            rows = order[start : start + BATCH_SIZE]
            batch = tokenizer([PREFIX + lines[r] for r in rows], padding=True, return_tensors="pt")
            limit = longest_output(batch["input_ids"].shape[1])
            ids = model.generate(
                **batch.to(device), num_beams=BEAM_SIZE, early_stopping=True, max_new_tokens=limit
            )
            texts = tokenizer.batch_decode(ids, skip_special_tokens=True)
            found.update(zip(rows, texts, strict=True))
        return [found[row] for row in range(len(lines))]

    return translate


def with_ctranslate2(name: str) -> Translate:
    """The model comes from CTranslate2's own converter, and each core takes a batch."""
    import ctranslate2
    import transformers

    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    with tempfile.TemporaryDirectory() as folder:
        ctranslate2.converters.TransformersConverter(name).convert(folder, force=True)
        model = ctranslate2.Translator(folder, inter_threads=os.cpu_count(), intra_threads=1)

    def translate(lines: list[str]) -> list[str]:
        sources = [[*tokenizer.tokenize(PREFIX + line), tokenizer.eos_token] for line in lines]
        results = model.translate_batch(
            sources,
            max_batch_size=BATCH_SIZE,
            beam_size=BEAM_SIZE,
            max_decoding_length=longest_output(max(map(len, sources))),
        )
        return [tokenizer.convert_tokens_to_string(each.hypotheses[0]) for each in results]

    return translate


ENGINES = {
    "tfaf": with_tfaf,
    "saved_model": with_saved_model,
    "tuned_saved_model": with_tuned_saved_model,
    "transformers": with_transformers,
    "ctranslate2": with_ctranslate2,
}


def main(engine: str, model: str, source_file: str) -> None:
    translate = ENGINES[engine](model)
    sources = Path(source_file).read_text("utf-8").removesuffix("\n").split("\n")
    translations = translate(sources[:2])

    def sentences_per_second() -> float:
        start = time.perf_counter()
        translations[:] = translate(sources)
        return len(sources) / (time.perf_counter() - start)

    def profile() -> object:
        from benchmarks.programs.operations import operation_shares

        return operation_shares(lambda: translate(sources[:BATCH_SIZE]))

    serve(rate=sentences_per_second, translations=lambda: translations, profile=profile)


if __name__ == "__main__":
    main(*sys.argv[1:])
