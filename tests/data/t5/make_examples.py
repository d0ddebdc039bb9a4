"""Wrote the tiny random T5 models here and their logits. It needs torch and transformers."""

import io
import json
from pathlib import Path

import sentencepiece
import torch
from transformers import T5Config, T5ForConditionalGeneration

HERE = Path(__file__).parent
PREFIX = "translate: "
# Long enough for distances that share a bucket, and for some beyond the largest.
SOURCE = "the cat finds the key and the dog keeps the book in the garden at night"
TARGET = "le chat trouve la clé et le chien garde le livre"
VARIANTS = {
    "relu-tied": {},
    "gated-untied": {"feed_forward_proj": "gated-gelu", "tie_word_embeddings": False, "d_kv": 3},
}

subwords = io.BytesIO()
sentencepiece.SentencePieceTrainer.train(
    sentence_iterator=iter([PREFIX, SOURCE, TARGET]),
    model_writer=subwords,
    vocab_size=30,
    normalization_rule_name="identity",
    pad_id=0,
    eos_id=1,
    unk_id=2,
    bos_id=-1,
)
processor = sentencepiece.SentencePieceProcessor(model_proto=subwords.getvalue())
source, target = ([*processor.encode(text), 1] for text in (PREFIX + SOURCE, TARGET))
for name, variant in VARIANTS.items():
    sizes = {"d_model": 8, "d_kv": 4, "d_ff": 12, "num_heads": 2, "num_layers": 2}
    config = T5Config(
        vocab_size=34,
        num_decoder_layers=3,
        relative_attention_max_distance=32,
        decoder_start_token_id=0,
        **{**sizes, **variant},
    )
    torch.manual_seed(0)
    model = T5ForConditionalGeneration(config).eval()
    if not variant.get("tie_word_embeddings", True):
        model.lm_head.weight = torch.nn.Parameter(torch.empty_like(model.lm_head.weight))
    with torch.no_grad():
        for weight in model.parameters():
            weight.normal_(0, 0.5)
        logits = model(input_ids=torch.tensor([source]), labels=torch.tensor([target])).logits[0]
    model.save_pretrained(HERE / name)
    (HERE / name / "generation_config.json").unlink(missing_ok=True)
    (HERE / name / "spiece.model").write_bytes(subwords.getvalue())
    rounded = [[round(value, 5) for value in row] for row in logits.tolist()]
    expected = {"prefix": PREFIX, "source": SOURCE, "target": TARGET, "logits": rounded}
    (HERE / name / "expected.json").write_text(json.dumps(expected) + "\n")
