"""Trains the small language identification model from wordfreq's word lists.

Run as a program, `python -m tritonlab.weights.language_id FOLDER`: fastText 0.9.3 leaves part
of its matrix uninitialised, which only a fresh process fills with zeros.
"""

import itertools
import random
import sys
import tempfile
import unicodedata
from collections.abc import Iterator
from pathlib import Path

import fasttext
import wordfreq

# wordfreq's code for each language, and the label that Meta's model gives it.
LABELS = {
    "ar": "arb_Arab", "bg": "bul_Cyrl", "bn": "ben_Beng", "ca": "cat_Latn", "cs": "ces_Latn",
    "da": "dan_Latn", "de": "deu_Latn", "el": "ell_Grek", "en": "eng_Latn", "es": "spa_Latn",
    "fa": "pes_Arab", "fi": "fin_Latn", "fil": "tgl_Latn", "fr": "fra_Latn", "he": "heb_Hebr",
    "hi": "hin_Deva", "hu": "hun_Latn", "id": "ind_Latn", "is": "isl_Latn", "it": "ita_Latn",
    "ja": "jpn_Jpan", "ko": "kor_Hang", "lt": "lit_Latn", "lv": "lvs_Latn", "mk": "mkd_Cyrl",
    "ms": "zsm_Latn", "nb": "nob_Latn", "nl": "nld_Latn", "pl": "pol_Latn", "pt": "por_Latn",
    "ro": "ron_Latn", "ru": "rus_Cyrl", "sh": "hrv_Latn", "sk": "slk_Latn", "sl": "slv_Latn",
    "sv": "swe_Latn", "ta": "tam_Taml", "tr": "tur_Latn", "uk": "ukr_Cyrl", "ur": "urd_Arab",
    "vi": "vie_Latn", "zh": "zho_Hans",
}  # fmt: skip
SENTENCES_PER_LANGUAGE = 6000
WORDS_PER_LANGUAGE = 30_000


def pseudo_sentences(language: str, chance: random.Random) -> Iterator[str]:
    """Runs of words drawn by their frequency: nonsense, but with the language's spelling."""
    frequencies = wordfreq.get_frequency_dict(language, "small")
    words = [word for word in frequencies if any(map(str.isalpha, word))][:WORDS_PER_LANGUAGE]
    weights = list(itertools.accumulate(frequencies[word] for word in words))
    space = "" if language in ("ja", "zh") else " "
    for _ in range(SENTENCES_PER_LANGUAGE):
        sentence = space.join(chance.choices(words, cum_weights=weights, k=chance.randint(2, 14)))
        yield unicodedata.normalize("NFKC", sentence + chance.choice(["", "", ".", ",", "?", "!"]))


def train(folder: Path) -> None:
    chance = random.Random(0)
    lines = [
        f"__label__{label} {sentence}\n"
        for language, label in LABELS.items()
        for sentence in pseudo_sentences(language, chance)
    ]
    chance.shuffle(lines)
    with tempfile.NamedTemporaryFile("w", encoding="utf-8", dir=folder) as corpus:
        corpus.writelines(lines)
        corpus.flush()
        # One thread, so that every machine trains the same model.
        model = fasttext.train_supervised(
            corpus.name, dim=16, minn=1, maxn=4, minCount=3, bucket=300_000, lr=0.5, epoch=4,
            thread=1, verbose=0,
        )  # fmt: skip
    model.save_model(str(folder / "model.bin"))


if __name__ == "__main__":
    train(Path(sys.argv[1]))
