"""The routes."""

import asyncio
import time
from typing import Any

from fastapi import Depends, FastAPI, Request, Response
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from tritonlab.gateway.access import require_access
from tritonlab.gateway.answers import Answer
from tritonlab.gateway.errors import ApiError
from tritonlab.gateway.prompts import Prompts
from tritonlab.gateway.replies import Reply
from tritonlab.gateway.schema import MAX_BODY_BYTES, ChatRequest, CompletionRequest, read_request
from tritonlab.gateway.triton import TritonModel

ROUTES = "GET /v1/models, POST /v1/chat/completions and POST /v1/completions"


def make_app(model: TritonModel, prompts: Prompts, key: str | None) -> FastAPI:
    async def guard(http: Request) -> None:
        require_access(http.headers, key)

    app = FastAPI(
        lifespan=lambda _: model.connected(),
        dependencies=[Depends(guard)],
        exception_handlers={ApiError: _report, HTTPException: _report_no_route},
        openapi_url=None,
    )
    card = {"id": model.name, "object": "model", "created": int(time.time()), "owned_by": "triton"}

    def require_model(name: str) -> None:
        if name != model.name:
            message = f"The model '{name[:100]}' does not exist here. Use '{model.name}'."
            raise ApiError(404, message, "model_not_found", "model")

    async def reply_to(request: ChatRequest | CompletionRequest) -> Response:
        require_model(request.model)
        prompt = await asyncio.to_thread(prompts.make, request)  # a long one would stall streams
        return Reply(Answer(model, request, prompt))

    @app.get("/v1/models")
    async def list_models() -> dict[str, Any]:
        await model.require_ready()
        return {"object": "list", "data": [card]}

    @app.get("/v1/models/{name:path}")
    async def show_model(name: str) -> dict[str, Any]:
        require_model(name)
        await model.require_ready()
        return card

    @app.post("/v1/chat/completions")
    async def chat(http: Request) -> Response:
        return await reply_to(read_request(ChatRequest, await _read_body(http)))

    @app.post("/v1/completions")
    async def complete(http: Request) -> Response:
        return await reply_to(read_request(CompletionRequest, await _read_body(http)))

    return app


async def _read_body(http: Request) -> bytes:
    body = bytearray()
    try:
        async for part in http.stream():
            body += part
            if len(body) > MAX_BODY_BYTES:
                message = f"The body is over {MAX_BODY_BYTES:,} bytes, the limit. Send less."
                raise ApiError(413, message, "request_too_large")
    except ClientDisconnect:
        raise ApiError(400, "The body was cut short.", "invalid_json") from None
    return bytes(body)


async def _report(_: Request, error: ApiError) -> Response:
    return JSONResponse(error.body(), error.status)


async def _report_no_route(http: Request, error: HTTPException) -> Response:
    message = f"There is no {http.method} {http.scope['path'][:100]}. There are {ROUTES}."
    return await _report(http, ApiError(error.status_code, message, "unknown_url"))
