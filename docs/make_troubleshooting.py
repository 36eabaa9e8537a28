"""Write troubleshooting.md from the advice that `tritonlab explain` gives."""

from itertools import groupby
from pathlib import Path

from tritonlab_tools.explain.advice import all_advice

PAGE = Path(__file__).with_name("troubleshooting.md")
HEAD = """\
# Troubleshooting

Search this page for a few words of your error message, leaving out names and numbers. Or let
[`./lab explain LOG`](explain.md) do that. In a message, `...` stands for any text.

In a log, the last line, `failed to load all models`, is never the cause: read the first error. On a machine with no
GPU, Triton's first lines about `CudaDriverHelper`, `pinned system memory`, `NVML` and `DCGM` are harmless.

A mark after each message says how its wording is known. No fix for a GPU or for cloud storage has been tried here.

| Mark | Messages | Meaning |
|---|---|---|
| ● | {reproduced} | Reproduced: the tests have it from the real Triton 2.51 or its clients. ONNX Runtime ran behind our stand-in backend. |
| ◐ | {read} | Only read, in the source or the binary of what prints it. For Triton, that is r24.10 and `main`. |
| ○ | {unchecked} | Neither. It is from users' reports, or from a model's knowledge of that library. |

## With no message

| You see | Run | Lesson |
|---|---|---|
| The server neither starts nor exits | `./lab explain`, as the cause may be on an `I` line; then `./lab doctor` | 12, 14 |
| An answer changes under load, or is someone else's | `./lab probe` | 04, 10, 14 |
| A client waits forever | `./lab probe`. In a stream, look for a path with no final flag. | 11, 14 |
| Batching gains nothing | `./lab doctor`, and `./lab probe` for whether batches form | 04 |
| An edit, or a config name, has no effect | Read the live config at `/v2/models/NAME/config` | 01, 05 |
| Health checks pass, and requests fail | Unload the model, and load it | 13 |
"""
MARKS = {"reproduced": "●", "read": "◐", "unchecked": "○"}
TIMES = {"load": "*At load:* ", "request": "*At a request:* ", None: ""}


def page() -> str:
    counts = {kind: len({m for a in all_advice() for m in getattr(a, kind)}) for kind in MARKS}
    lines = [HEAD.format(**counts)]
    for section, entries in groupby(all_advice(), key=lambda advice: advice.section):
        lines += [f"## {section}\n", "| Message | Cause | Fix |", "|---|---|---|"]
        for advice in entries:
            messages = "<br>".join(
                f"`` {message.strip()} `` {mark}"
                for kind, mark in MARKS.items()
                for message in getattr(advice, kind)
            )
            lines.append(f"| {messages} | {TIMES[advice.when]}{advice.cause} | {advice.fix} |")
        lines.append("")
    return "\n".join(lines)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
