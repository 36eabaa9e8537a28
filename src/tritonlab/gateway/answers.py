"""One answer: its text as it comes, then why it ended and how many tokens it took."""

import uuid
from collections.abc import AsyncGenerator
from contextlib import aclosing

from tritonclient.utils import InferenceServerException

from tritonlab.gateway import errors
from tritonlab.gateway.dialects import COUNTS
from tritonlab.gateway.prompts import Prompt
from tritonlab.gateway.schema import Request
from tritonlab.gateway.stops import StopFilter
from tritonlab.gateway.triton import Piece, TritonModel


class Answer:
    def __init__(self, model: TritonModel, request: Request, prompt: Prompt) -> None:
        self.id, self.request, self._model = uuid.uuid4().hex, request, model
        self._limit = model.dialect.token_limit(request, prompt)
        self._inputs = model.dialect.settings(request, self._limit, model.inputs)
        # One response costs less than one for each token, if nobody needs those.
        by_token = request.stream or bool(request.stop) or not model.counts_tokens
        self._inputs |= {"text_input": prompt.text, "stream": by_token and model.decoupled}
        wanted = ("exclude_input_in_output", *COUNTS)
        self._inputs |= {name: True for name in wanted if name in model.inputs}
        self._prompt_tokens, self._tokens = prompt.tokens, 0
        self.finish_reason: str | None = None

    @property
    def usage(self) -> dict[str, int]:
        return {
            "prompt_tokens": self._prompt_tokens,
            "completion_tokens": self._tokens,
            "total_tokens": self._prompt_tokens + self._tokens,
        }

    async def texts(self) -> AsyncGenerator[str]:
        """Raises ApiError. Closing this early frees the request's slot in the engine."""
        stops, piece = StopFilter(self.request.stop), None
        try:
            async with aclosing(self._model.generate(self.id, self._inputs)) as pieces:
                async for piece in pieces:
                    # With no counts from the model, TensorRT-LLM streams a token a response.
                    self._tokens += 1 if piece.tokens is None else piece.tokens
                    self._prompt_tokens = piece.prompt_tokens or self._prompt_tokens
                    if text := stops.feed(piece.text):
                        yield text
                    if stops.stopped:
                        self.finish_reason = "stop"
                        return
        except InferenceServerException as error:
            raise errors.from_triton(error.message(), self.request.prompt_field) from None
        self._finish(piece)
        if stops.held:
            yield stops.held

    def _finish(self, last: Piece | None) -> None:
        if last and last.tokens is None and not last.text:
            self._tokens -= 1  # that response stood for the end token
        by_count = "length" if self._tokens >= self._limit else "stop"
        reason = last.finish_reason if last and "return_finish_reason" in self._inputs else by_count
        if not last or reason not in ("stop", "length"):
            raise errors.from_triton("the engine broke off its answer", self.request.prompt_field)
        self.finish_reason = reason
