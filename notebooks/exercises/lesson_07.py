"""Checks, hints and answers for lesson 07."""

from collections.abc import Callable

from tritonlab.bench.quality import bleu
from tritonlab.course.exercises import (
    CellExercise,
    Edit,
    ModelExercise,
    Wrong,
    outputs_of,
    result_of,
)
from tritonlab.server import Endpoint


def check_quality_gate(good_enough: Callable[[list[str], list[str], list[str]], object]) -> None:
    references = [f"Der Zug Nummer {n} kommt heute etwas später an." for n in range(200)]

    def spoiled(count: int) -> list[str]:
        return references[:-count] + ["Das Wetter ist am Meer sehr schön."] * count

    for new, old, expected, advice in [
        (40, 10, False, "Is it the new minus the old? Is `references` in a list of its own?"),
        (11, 10, True, "Allow a fall of up to 0.5."),
        (12, 10, False, "Allow a fall of no more than 0.5, on BLEU's scale of 0 to 100."),
        (2, 60, True, "Allow any rise."),
    ]:
        new_texts, old_texts = spoiled(new), spoiled(old)
        result = result_of(good_enough, new_texts, old_texts, references)
        if result != expected:
            raise Wrong(
                f"BLEU went from {bleu(old_texts, references):.2f} to "
                f"{bleu(new_texts, references):.2f}, so the answer should be {expected}, not "
                f"{result!r}. {advice}"
            )


def check_sort_first(model: Endpoint) -> None:
    texts = ["a long, long sentence", "hi", "middling", "another long sentence", "no", "mediocre"]
    outputs = outputs_of(model, {"INPUT_TEXT": [[text] for text in texts]})
    if outputs.get("LOUD_TEXT") != [[text.upper()] for text in texts]:
        raise Wrong(
            f"Sent {texts}, and got {outputs.get('LOUD_TEXT')}. Put each result back in its row's "
            "place: in a batch, that order would give one client another's text."
        )
    if outputs.get("PADDING") != [[0]] * len(texts):
        raise Wrong(
            f"{texts} needed the padding {outputs.get('PADDING')}. "
            "Grouped by length, these rows need none."
        )


EXERCISES = {
    "quality-gate": CellExercise(
        check_quality_gate,
        hints=[
            "Score `new` and `old` as the cell above does, then compare the two scores.",
            "sacrebleu.corpus_bleu(new, [references]).score. Note the brackets.",
        ],
        answer="""def good_enough(new: list[str], old: list[str], references: list[str]) -> bool:
    new_bleu = sacrebleu.corpus_bleu(new, [references]).score
    old_bleu = sacrebleu.corpus_bleu(old, [references]).score
    return new_bleu >= old_bleu - 0.5""",
    ),
    "sort-first": ModelExercise(
        check_sort_first,
        hints=[
            "Sort the rows' positions, not the rows, so that you know where each came from: "
            "order = sorted(range(len(texts)), key=lambda i: len(texts[i]))",
            "Run the texts in that order. Result number k then belongs at position order[k].",
        ],
        answer=[
            Edit(
                "1/model.py",
                "        results = []\n",
                """        order = sorted(range(len(texts)), key=lambda i: len(texts[i]))
        texts = [texts[i] for i in order]
        results = []
""",
            ),
            Edit(
                "1/model.py",
                "return results",
                """by_position = dict(zip(order, results, strict=True))
        return [by_position[i] for i in range(len(texts))]""",
            ),
        ],
    ),
}
