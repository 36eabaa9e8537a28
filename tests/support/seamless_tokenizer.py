"""Prints what Seamless's tokenizer makes of a text, from a SentencePiece model trained here.

The hub's tokenizer is such a file, and reading it needs sentencepiece and protobuf to agree.
A script, so that the Triton image can run it too.
"""

import json
import tempfile
from pathlib import Path

import sentencepiece
from transformers import AutoTokenizer

with tempfile.TemporaryDirectory() as folder:
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(["the house is small", "das haus ist klein"] * 20),
        model_prefix=f"{folder}/sentencepiece.bpe",
        model_type="bpe",
        vocab_size=40,
        minloglevel=2,
    )
    settings = {
        "tokenizer_class": "SeamlessM4TTokenizer",
        "additional_special_tokens": ["__eng__", "__deu__", "__fra__"],
    }
    Path(folder, "tokenizer_config.json").write_text(json.dumps(settings))
    tokenizer = AutoTokenizer.from_pretrained(folder)
    print(
        type(tokenizer).__name__, tokenizer.decode(tokenizer("das haus", src_lang="deu").input_ids)
    )
