"""An answer in OpenAI's format: one JSON object, or server-sent events."""

import json
import time
from collections.abc import AsyncIterator
from contextlib import aclosing
from typing import Any

import anyio
from fastapi.responses import JSONResponse, Response, StreamingResponse
from starlette.types import Receive, Scope, Send

from tritonlab.gateway.answers import Answer
from tritonlab.gateway.errors import ApiError
from tritonlab.gateway.schema import ChatRequest


class Reply(Response):
    """Runs the request while it is being sent, and no longer than its caller stays."""

    def __init__(self, answer: Answer) -> None:
        super().__init__()
        self._answer, self._request = answer, answer.request
        self._is_chat = isinstance(answer.request, ChatRequest)
        chat = "chat.completion.chunk" if self._request.stream else "chat.completion"
        self._head = {
            "id": f"{'chatcmpl' if self._is_chat else 'cmpl'}-{answer.id}",
            "object": chat if self._is_chat else "text_completion",
            "created": int(time.time()),
            "model": self._request.model,
        }

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def watch_caller() -> None:
            while (await receive())["type"] != "http.disconnect":
                pass
            tasks.cancel_scope.cancel()

        async with aclosing(self._answer.texts()) as texts, anyio.create_task_group() as tasks:
            tasks.start_soon(watch_caller)
            try:
                response = await (self._stream if self._request.stream else self._whole)(texts)
            except ApiError as error:
                response = JSONResponse(error.body(), error.status)
            await response(scope, receive, send)
            tasks.cancel_scope.cancel()

    async def _whole(self, texts: AsyncIterator[str]) -> Response:
        text = "".join([each async for each in texts])
        said = {"message": {"role": "assistant", "content": text, "refusal": None}}
        choices = self._choices(said if self._is_chat else {"text": text}, finished=True)
        return JSONResponse({**self._head, "choices": choices, "usage": self._answer.usage})

    async def _stream(self, texts: AsyncIterator[str]) -> Response:
        first = await anext(texts, "")  # before the status is sent, so that it can be an error's
        events = self._events(first, texts)
        headers = {"Cache-Control": "no-cache"}
        return StreamingResponse(events, media_type="text/event-stream", headers=headers)

    async def _events(self, first: str, texts: AsyncIterator[str]) -> AsyncIterator[str]:
        yield self._chunk(role="assistant", content=first)
        try:
            async for text in texts:
                yield self._chunk(content=text)
        except ApiError as error:
            yield _event(error.body())
        else:
            yield self._chunk(finished=True)
            if self._request.stream_options.include_usage:
                yield _event({**self._head, "choices": [], "usage": self._answer.usage})
        yield "data: [DONE]\n\n"  # after an error too, or perf_analyzer would wait for ever

    def _chunk(self, finished: bool = False, **delta: str) -> str:
        said = {"delta": delta} if self._is_chat else {"text": delta.get("content", "")}
        usage = {"usage": None} if self._request.stream_options.include_usage else {}
        return _event({**self._head, "choices": self._choices(said, finished), **usage})

    def _choices(self, said: dict[str, Any], finished: bool) -> list[dict[str, Any]]:
        reason = self._answer.finish_reason if finished else None
        return [{"index": 0, **said, "logprobs": None, "finish_reason": reason}]


def _event(content: dict[str, Any]) -> str:
    return f"data: {json.dumps(content, separators=(',', ':'))}\n\n"
