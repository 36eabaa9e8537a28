"""Has the real libraries write the tiny files beside this one. They hold no trained weights."""

import tempfile
from pathlib import Path

import fasttext
import numpy as np
from ctranslate2.specs import model_spec
from safetensors.numpy import save_file


def place(name):
    path = Path(__file__).parent / name
    path.parent.mkdir(exist_ok=True)
    return str(path)


class TinySpec(model_spec.ModelSpec):
    name = "TransformerSpec"

    def __init__(self):
        super().__init__()
        self.weight, self.same_weight = np.ones((3, 4), "float32"), np.ones((3, 4), "float32")


with tempfile.NamedTemporaryFile("w") as corpus:
    corpus.writelines(f"__label__{n} w{n}\n" for n in range(256))  # the fewest for `qout`
    corpus.flush()
    options = {"dim": 3, "epoch": 1, "thread": 11, "minCount": 1, "verbose": 0}
    fasttext.train_supervised(corpus.name, **options).save_model(place("fasttext/model.bin"))
    for name, qnorm in [("fasttext-quantized", False), ("fasttext-quantized-norms", True)]:
        model = fasttext.train_supervised(corpus.name, **options)
        model.quantize(qout=True, qnorm=qnorm)
        model.save_model(place(f"{name}/model.bin"))

spec = TinySpec()
spec.validate()
spec.optimize()
spec._serialize(place("ctranslate2/model.bin"))
save_file({"weight": np.ones((3, 4), "float32")}, place("safetensors/model.safetensors"))
