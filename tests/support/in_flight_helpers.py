"""The in-flight translator's own modules, which need no server."""

import sys
from unittest.mock import patch

from helpers import ROOT

CODE = ROOT / "model_repository/t5-translate/4"

with patch.object(sys, "path", [str(CODE), *sys.path]):
    from slots import T5, Sentence, Slots
    from workers import Workers

__all__ = ["T5", "Sentence", "Slots", "Workers", "builders", "scores_among", "translate_all"]


def builders():
    """graph.py and layers.py. They import PyTorch, which is slow."""
    with patch.object(sys, "path", [str(CODE), *sys.path]):
        import graph
        import layers
    return graph, layers


def translate_all(t5, sources, slots, workers=1, most_tokens=512):
    ends = []
    running = Workers([Slots(t5, slots, 512, most_tokens) for _ in range(workers)])
    sentences = [Sentence(source, ends.append) for source in sources]
    for sentence in sentences:
        running.submit(sentence)
    running.close()
    assert ends == [None] * len(sources)
    return [sentence.answer for sentence in sentences]


def scores_among(t5, source, steps, neighbours=()):
    """A sentence's scores at each step. A neighbour is (source, step it joins, steps it stays)."""
    slots, mine, scores = Slots(t5, len(neighbours) + 1, 512, 512), Sentence(source, print), []
    visits = [(Sentence(tokens, print), first, stay) for tokens, first, stay in neighbours]
    visits.append((mine, 0, steps))
    for step in range(min(first for _, first, _ in visits), steps):
        for sentence, first, stay in visits:
            if step == first:
                slots.add(sentence)
            elif step == first + stay:
                slots.remove(sentence)
        if slots.sentences:
            slots.step()
        if step >= 0:
            scores.append(slots.scores[slots.sentences.index(mine)].tobytes())
    return scores
