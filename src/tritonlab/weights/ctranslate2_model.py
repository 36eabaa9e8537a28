"""Convert a Hugging Face T5 for CTranslate2: `python -m ... SOURCE NUMBER_TYPE FOLDER`."""

import sys

from ctranslate2.converters import TransformersConverter
from transformers import AutoTokenizer

if __name__ == "__main__":
    source, number_type, folder = sys.argv[1:]
    TransformersConverter(source).convert(folder, quantization=number_type, force=True)
    # The model reads this with `tokenizers` alone, and so never has to import PyTorch.
    AutoTokenizer.from_pretrained(source).backend_tokenizer.save(f"{folder}/tokenizer.json")
