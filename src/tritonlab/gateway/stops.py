"""Stop strings, matched in the text. TensorRT-LLM matches tokens, so "blue" misses " blue"."""

from collections.abc import Sequence


class StopFilter:
    def __init__(self, stops: Sequence[str]) -> None:
        self._stops = stops
        self.held = ""  # the end of the text, while it could still become a stop string
        self.stopped = False

    def feed(self, piece: str) -> str:
        """Take more text, and return what is safe to send."""
        if not self._stops:
            return piece
        text = self.held + piece
        # The one that is complete first wins, so that the size of the pieces does not matter.
        found = [(at + len(stop), at) for stop in self._stops if (at := text.find(stop)) >= 0]
        if found:
            self.held, self.stopped = "", True
            return text[: min(found)[1]]
        safe = next(
            at for at in range(len(text) + 1) if any(s.startswith(text[at:]) for s in self._stops)
        )
        self.held = text[safe:]
        return text[:safe]
