import json

from helpers import tritonlab

from tritonlab import material
from tritonlab.settings import cache_folder


def printed_by_lesson(number, **variables):
    """Run it with the answers. Returns what each cell printed, with its tables as text."""
    done = tritonlab("run", number, "--quick", "--solutions", env=variables)
    assert f"Lesson {number} ran" in done.stdout, done.stderr
    executed = json.loads((cache_folder() / "runs" / material.lessons()[number].name).read_bytes())
    outputs = (output for cell in executed["cells"] for output in cell.get("outputs", []))
    texts = (each.get("text") or each.get("data", {}).get("text/plain", "") for each in outputs)
    return "\n".join("".join(text) for text in texts)
