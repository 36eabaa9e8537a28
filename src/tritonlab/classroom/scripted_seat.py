"""What a seat does in a rehearsal. These functions run in its kernel."""

import json
import time

from tritonlab import LabError, bench
from tritonlab.course import Lesson
from tritonlab_tools.client.calls import call

SENTENCES = "data/sentences/eng.txt"


def settle_in() -> None:
    """Load a model on the seat's own Triton, and call one on each server."""
    lab = Lesson("03")
    for model in (lab.load("hello"), lab.serve("language-id")):
        reply = call(model, {"INPUT_TEXT": "Good morning, everyone."})
        if reply.status != "OK":
            raise LabError(f"{model.name}: {reply.message}")


def hog() -> None:
    """Take the turn and keep it, so as to be killed with it."""
    model = Lesson("03").serve("language-id")
    bench.perf_analyzer(
        f"-m {model.name} -i grpc -u {model.grpc} --input-data data/perf-language-id.json"
        " --request-count 100000000"
    )


def load_test() -> None:
    """Two load tests on the shared server. Prints when each was asked for, began and ended."""
    lab, tests = Lesson("03"), []
    plain = bench.Workload.from_file(SENTENCES)
    to_german = bench.Workload.from_file(SENTENCES, SRC_LANG="eng", TGT_LANG="deu")
    for role, workload, requests in [("language-id", plain, 500), ("translator", to_german, 8)]:
        model, asked = lab.serve(role, "batching"), time.time()
        run = bench.measure(model, workload, concurrency=8, requests=requests, quiet=True)
        assert run.began_at
        ended = run.began_at + len(run.latencies_ms) / run.throughput
        tests.append([asked, run.began_at, ended, len(run.latencies_ms), run.other_requests])
    print(json.dumps(tests))
