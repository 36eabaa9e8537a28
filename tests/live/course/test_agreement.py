"""What counts as proof that requests shared a batch."""

import pytest
from helpers import CONFIG, write_model

from tritonlab.course.agreement import batched_against_single
from tritonlab.server import EmbeddedServer

# A batch leaves as soon as it has two rows, and otherwise waits long enough for a second.
PAIRS = CONFIG.replace("max_batch_size: 0", "max_batch_size: 2")
PAIRS += "dynamic_batching { max_queue_delay_microseconds: 1000000 }"


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    repository = tmp_path_factory.mktemp("repository")
    code = write_model(repository, config=PAIRS) / "1/model.py"
    code.write_text(
        code.read_text()
        .replace(".as_numpy()[0].decode()", ".as_numpy()")
        .replace("np.array([str(text)], dtype=object)", "text")
    )
    with EmbeddedServer(repository, models=["echo"]) as server:
        yield server.endpoint("echo")


def test_requests_that_ran_together_count_as_a_shared_batch(model):
    agreement = batched_against_single(model, [{"IN": [["a"]]}, {"IN": [["b"]]}])
    assert (agreement.shared, agreement.differences) == (True, [])


def test_requests_that_ran_one_by_one_never_count_as_a_shared_batch(model):
    full_batches = [{"IN": [["a"], ["b"]]}, {"IN": [["c"], ["d"]]}]
    for _ in range(10):  # Triton counts an execution a moment after it has answered
        agreement = batched_against_single(model, full_batches)
        assert ({reply.status for reply in agreement.together}, agreement.shared) == ({"OK"}, False)


def test_a_request_that_triton_refused_does_not_count_as_sharing(model):
    agreement = batched_against_single(model, [{"IN": [["a"], ["b"]]}, {"WRONG": [["c"]]}])
    assert [reply.status for reply in agreement.together] == ["OK", "INVALID_ARGUMENT"]
    assert not agreement.shared
