"""Compares an import of a real OPUS-MT tokenizer, under small random weights, with its references.

python compare_marian.py reference TOKENIZER SOURCES TARGETS FOLDER  # Needs torch and transformers.
python compare_marian.py ours FOLDER

The ids are compared with those of Marian's tokenizer after its own normaliser, and the scores with
those of the model that CTranslate2's converter makes.
"""

import json
import shutil
import sys
from pathlib import Path

import numpy as np


def reference(tokenizer_folder, sources, targets, folder):
    import ctranslate2
    import torch
    import transformers as hf
    from sacremoses import MosesPunctNormalizer

    published = shutil.copytree(
        tokenizer_folder, f"{folder}/published", copy_function=shutil.copyfile
    )
    sizes = {"d_model": 32, "encoder_layers": 2, "decoder_layers": 2, "init_std": 0.3}
    sizes |= {"encoder_ffn_dim": 64, "decoder_ffn_dim": 64}
    torch.manual_seed(0)
    model = hf.MarianMTModel(hf.MarianConfig.from_pretrained(published, **sizes))
    model.final_logits_bias.normal_(-12, 1)[0, -1] = 0  # So <pad> would take a real share.
    model.model.shared.weight.data[-1] = 0  # As in the published models.
    model.save_pretrained(published)
    tokenizer = hf.MarianTokenizer.from_pretrained(published)
    lines = [Path(path).read_text("utf-8").rstrip("\n").split("\n") for path in (sources, targets)]
    normalize_target = MosesPunctNormalizer(tokenizer.target_lang).normalize
    ids = [
        [tokenizer(tokenizer.normalize(line)).input_ids for line in lines[0]],
        [tokenizer(text_target=normalize_target(line)).input_ids for line in lines[1]],
    ]
    names = [[tokenizer.convert_ids_to_tokens(row[:-1]) for row in side] for side in ids]
    converted = ctranslate2.converters.TransformersConverter(published).convert(f"{folder}/theirs")
    closed = [[*row, "</s>"] for row in names[0]]
    results = ctranslate2.Translator(converted).score_batch(closed, names[1], max_batch_size=16)
    scores = [sum(each.log_probs) for each in results]
    Path(folder, "expected.json").write_text(json.dumps([lines, names, scores]))


def ours(folder):
    import tensorflow as tf

    import tfaf
    from tfaf.text.readers.lines import clean

    lines, names, scores = json.loads(Path(folder, "expected.json").read_text())
    translator = tfaf.Translator.load(tfaf.import_model(f"{folder}/published", f"{folder}/run"))
    saved = tf.saved_model.load(str(translator.export(Path(folder, "saved"))))
    exported = tfaf.Translator.load(translator.export(Path(folder, "fast"), format="ctranslate2"))
    for side, tokenizer, own, expected in zip(
        "ST", translator.tokenizers, lines, names, strict=True
    ):
        outside = [tokenizer.vocabulary.encode([clean(line)]).values for line in own]
        for where, rows in {
            "Python": outside,
            "graph": tokenizer.encode(tf.constant(own)).to_list(),
        }.items():
            same = sum(
                list(map(tokenizer.token, a)) == b for a, b in zip(rows, expected, strict=True)
            )
            print(f"{side} ids in {where}: {same} of {len(own)} lines are the same")
    for name, model in {"tfaf": translator, "our CTranslate2 export": exported}.items():
        error = np.abs(np.subtract(model.score(*lines, protect=False), scores)).max()
        print(f"Scores of {name}: they differ by at most {error:.5f}")
    plain = {"protect": False, "split_sentences": False, "repair": False, "beam_size": 1}
    short = [line for line in lines[0] if len(line) < 40][:8]
    served = saved.signatures["serving_default"](text=tf.constant(short))["translation"].numpy()
    same = np.equal([each.decode() for each in served], translator.translate(short, **plain))
    print(f"The SavedModel gives the same text for {same.sum()} of {len(short)} short lines")


{"reference": reference, "ours": ours}[sys.argv[1]](*sys.argv[2:])
