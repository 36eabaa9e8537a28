"""Runs in each model's process before its code, as the end of triton_python_backend_utils.py.

Triton starts that Python in ASCII, whatever the environment says, and never flushes its output.
"""

import io as _io
import locale as _locale
import sys as _sys

_locale.setlocale(_locale.LC_CTYPE, "C.UTF-8")
for _stream in (_sys.stdout, _sys.stderr):
    if isinstance(_stream, _io.TextIOWrapper):
        _stream.reconfigure(encoding="utf-8", errors="backslashreplace", line_buffering=True)
