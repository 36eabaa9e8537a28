"""Write troubleshooting.md from the advice that `tritonlab explain` gives."""

from itertools import groupby
from pathlib import Path

from tritonlab_tools.explain.advice import all_advice

PAGE = Path(__file__).with_name("troubleshooting.md")
HEAD = """\
# Troubleshooting

Search this page for a few words of your error message, leaving out names and numbers. Or let
`./lab explain LOG` do that. In a message, `...` stands for any text. The wording is Triton 2.51's,
except for messages about GPUs and the engines, which are from their users' reports.

In a log, the last line, `failed to load all models`, is never the cause: read the first error. With no
GPU, the lines about `CudaDriverHelper`, `pinned system memory`, `CUDA driver version`, `NVML` and `DCGM` are harmless.

## With no message

| You see | Run | Lesson |
|---|---|---|
| The server neither starts nor exits | `./lab explain`, as the cause may be on an `I` line; then `./lab doctor` | 12, 14 |
| An answer changes under load, or is someone else's | `./lab probe` | 04, 10, 14 |
| A caller waits for ever | `./lab probe`. In a stream, look for a path with no final flag. | 11, 14 |
| Batching gains nothing | `./lab doctor`, and `./lab probe` for whether batches form | 04 |
| An edit, or a config name, has no effect | Read the live config at `/v2/models/NAME/config` | 01, 05 |
| Health checks pass, and requests fail | Unload the model, and load it | 13 |
"""


def page() -> str:
    lines = [HEAD]
    for section, entries in groupby(all_advice(), key=lambda advice: advice.section):
        lines += [f"## {section}\n", "| Message | Cause | Fix |", "|---|---|---|"]
        for advice in entries:
            messages = "<br>".join(f"`` {message.strip()} ``" for message in advice.messages)
            lines.append(f"| {messages} | {advice.cause} | {advice.fix} |")
        lines.append("")
    return "\n".join(lines)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
