"""Compares our logits with those of `transformers` on the real facebook/bart-base.

Marian, M2M100 and mBART share their layers with it. Run it where tfaf, torch and transformers are.
"""

from types import SimpleNamespace

import numpy as np
import torch
import transformers

from tfaf.conversion.importing.bart import Bart
from tfaf.conversion.importing.family import Text
from tfaf.conversion.importing.run import convert
from tfaf.conversion.importing.sources import CONFIG, Repository
from tfaf.conversion.importing.tensors import Tensors
from tfaf.models.restoring import restore_network
from tfaf.text.tokens import END_ID, START_ID

NAME = "facebook/bart-base"
IDS = [0, 133, 909, 4758, 5684, 5, 762, 11, 5, 5671, 23, 363, 4, 2]

repository = Repository(NAME)
bart = Bart.model_validate(repository.read_json(CONFIG))
rows = [1, 3, 0, 2, *range(4, bart.vocab_size)]  # With <pad>, <unk>, <s> and </s> first.
side = SimpleNamespace(rows=rows, vocabulary=SimpleNamespace(tokens=()))
arrays = convert(NAME, bart, Tensors(repository), Text(side, side, None))
architecture = {
    **dict.fromkeys(["source_vocab_size", "target_vocab_size"], len(rows)),
    **bart.settings(),
    "type": "transformer",
    "shared_embedding": True,
    "target_start_ids": [END_ID, START_ID],
}
ids = np.argsort(rows).astype(np.int32)[None, IDS]
ours = restore_network(architecture, arrays)((ids, ids[:, 1:]))[0].numpy()

model = transformers.BartForConditionalGeneration.from_pretrained(repository.folder).eval()
with torch.no_grad():
    theirs = model(torch.tensor([IDS]), decoder_input_ids=torch.tensor([[2, *IDS[:-1]]])).logits
print("The largest difference is", np.abs(ours - theirs[0, 1:].numpy()[:, rows]).max())
