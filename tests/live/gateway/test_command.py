"""`./lab openai` itself: how it starts, whom it lets in, and what it does when Triton cannot."""

import asyncio
import json
import os
import re
import signal
import sys

import openai
import psutil
import pytest
import requests
from helpers import eventually, started, tritonlab_here, write_model
from llm_helpers import LLAMA_CPP, held

from tritonlab import bench, weights
from tritonlab.gateway import COURSE_TOKENIZER, KEY_VARIABLE
from tritonlab.gateway.process import Gateway
from tritonlab.server import EmbeddedServer
from tritonlab.server.quick_loading import IMPORT_ONCE

pytestmark = pytest.mark.slow

MODEL, KEY = "llama_cpp", "a-key-for-this-test"
HELLO = {"model": MODEL, "messages": [{"role": "user", "content": "Hello"}], "max_tokens": 2}
ENDLESS = HELLO | {"max_tokens": 900, "extra_body": {"ignore_eos": True}}


@pytest.fixture(scope="module")
def server(cpu_weights, tmp_path_factory):
    own = tmp_path_factory.mktemp("models")
    write_model(own)
    with EmbeddedServer(LLAMA_CPP, own, models=[MODEL, "echo"], options=[IMPORT_ONCE]) as server:
        yield server


@pytest.fixture(scope="module")
def url(server):
    with Gateway(server.endpoint(MODEL)) as gateway:
        yield gateway.url


def client_of(url, key="any", kind=openai.OpenAI):
    return kind(base_url=url, api_key=key, max_retries=0)


def test_it_starts_the_courses_model_asks_for_its_key_and_leaves_nothing_behind(cpu_weights):
    command = [sys.executable, "-m", "tritonlab", "openai", MODEL, "--port=0", "--context=64"]
    with started(command, env=os.environ | {KEY_VARIABLE: KEY}) as process:
        url = next(found[0] for line in process.stdout if (found := re.search(r"http:\S+", line)))
        assert url.startswith("http://127.0.0.1:")
        chat = client_of(url, KEY).chat.completions.create
        assert chat(**HELLO).usage.completion_tokens == 2
        assert chat(**ENDLESS | {"max_tokens": None}).usage.total_tokens == 64
        with pytest.raises(openai.AuthenticationError):
            client_of(url, KEY[:-1]).chat.completions.create(**HELLO)
        assert requests.get(f"{url}/models", timeout=30).status_code == 401
        children = psutil.Process(process.pid).children(recursive=True)
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 0
    assert children and eventually(lambda: not any(child.is_running() for child in children))


def test_a_wrong_start_names_its_cause(server, closed_port, tmp_path, monkeypatch):
    def at(address, model=MODEL, tokenizer=COURSE_TOKENIZER):
        return [model, "--url", address, "--tokenizer", tokenizer, "--port=0"]

    monkeypatch.delenv(KEY_VARIABLE, raising=False)
    monkeypatch.setattr("tritonlab.cli.foreground.stop_on_signals", lambda: None)
    for arguments, cause in [
        (["--host", "0.0.0.0"], "needs a key"),
        (["--host", ""], "needs a key"),
        (["--port", server.http.split(":")[1]], "Choose another --host or --port"),
        (["gpt-4o", "--port=0"], "The course has no LLM 'gpt-4o'"),
        (["--url", server.grpc], "--tokenizer"),
        (at(f"127.0.0.1:{closed_port}"), "No Triton answers gRPC"),
        (at(server.http), "give its gRPC port"),
        (at(server.grpc, "absent"), "does not serve 'absent'"),
        (at(server.grpc, "echo"), "lacks these tensors"),
        (at(server.grpc, tokenizer=tmp_path), "Cannot load the tokenizer"),
    ]:
        result = tritonlab_here("openai", *arguments)
        assert result.returncode == 1 and cause in result.stderr, result.stderr
    monkeypatch.setenv(KEY_VARIABLE, "short")
    assert "16 or more" in tritonlab_here("openai").stderr


def test_with_no_key_a_web_page_cannot_use_it_through_a_browser(url):
    def status(**headers):
        body = json.dumps(HELLO)  # with no content type, as `curl -d` sends it
        return requests.post(
            f"{url}/chat/completions", body, headers=headers, timeout=60
        ).status_code

    assert status() == status(Host="localhost:1", Origin="http://[::1]:8888") == 200
    assert status(Host="example.com") == status(Origin="https://example.com") == 403
    assert status(Origin="null") == 403


def test_genai_perf_measures_it(url, capsys):
    tokenizer = weights.source_folder(COURSE_TOKENIZER)
    found = bench.genai_perf(
        f"-m {MODEL} --endpoint-type chat --streaming --url {url.removesuffix('/v1')} "
        f"--tokenizer {tokenizer} --synthetic-input-tokens-mean 10 --output-tokens-mean 6 "
        "--extra-inputs temperature:0 --concurrency 2 --request-count 10"
    )
    assert found["request_count"]["avg"] == 10 and found["output_sequence_length"]["p50"] == 6
    assert 0 < found["time_to_first_token"]["avg"] < found["request_latency"]["avg"]
    assert "Inter Token Latency" in capsys.readouterr().out


def test_a_full_queue_is_status_503_and_empties_when_its_callers_leave(url, server):
    async def crowd():
        async with client_of(url, kind=openai.AsyncOpenAI) as client:
            calls = [
                asyncio.create_task(client.chat.completions.create(**ENDLESS)) for _ in range(540)
            ]
            try:
                await next(asyncio.as_completed(calls))
            finally:
                for call in calls:
                    call.cancel()
                await asyncio.gather(*calls, return_exceptions=True)

    with pytest.raises(openai.InternalServerError) as caught:
        asyncio.run(crowd())
    assert (caught.value.status_code, caught.value.code) == (503, "overloaded")
    assert eventually(lambda: held(server, MODEL) == (0, 0))


def test_while_triton_is_away_it_is_status_503_and_then_it_recovers(url, server):
    client = client_of(url)

    def assert_unavailable():
        for call in (client.models.list, lambda: client.chat.completions.create(**HELLO)):
            with pytest.raises(openai.InternalServerError) as caught:
                call()
            assert (caught.value.status_code, caught.value.code) == (503, "service_unavailable")

    server.unload(MODEL)
    assert_unavailable()
    server.load(MODEL)
    stream = client.chat.completions.create(**ENDLESS, stream=True)
    next(stream)
    next(p for p in psutil.Process(server.pid).children(True) if p.name() == "tritonserver").kill()
    with pytest.raises(openai.APIError, match="does not answer"):  # not a quiet, short answer
        list(stream)
    assert_unavailable()
    server.restart()
    assert eventually(lambda: requests.get(f"{url}/models", timeout=30).ok)
    assert client.chat.completions.create(**HELLO).choices[0].message.content
