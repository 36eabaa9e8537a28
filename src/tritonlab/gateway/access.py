"""Who may call: this machine's own programs, or whoever has the key."""

import ipaddress
import os
import re
import secrets
import socket
from collections.abc import Mapping
from urllib.parse import urlsplit

from tritonlab import LabError
from tritonlab.gateway import KEY_VARIABLE
from tritonlab.gateway.errors import ApiError

LEAST_KEY_LENGTH = 16


def read_key(host: str) -> str | None:
    """From the environment, since any user of a machine can read a command line."""
    key = os.environ.get(KEY_VARIABLE, "").strip()
    advice = f"Make one: export {KEY_VARIABLE}=$(openssl rand -hex 24)"
    if not key and not _is_loopback(host):
        raise LabError(f"Other machines could reach {host!r}, so it needs a key. {advice}")
    if key and not re.fullmatch(rf"[!-~]{{{LEAST_KEY_LENGTH},}}", key):
        raise LabError(
            f"{KEY_VARIABLE} must be {LEAST_KEY_LENGTH} or more ASCII characters, with no spaces. "
            + advice
        )
    return key or None


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except (OSError, TypeError) as error:
        raise LabError(
            f"Cannot listen on {host}, port {port}: {error}. Choose another --host or --port."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # each token leaves at once
    return listener


def require_access(headers: Mapping[str, str], key: str | None) -> None:
    if key:
        scheme, _, given = headers.get("authorization", "").partition(" ")
        is_right = secrets.compare_digest(given.strip().encode(), key.encode())
        if not (is_right and scheme.lower() == "bearer"):
            message = "The API key is wrong or missing. Send it as `Authorization: Bearer KEY`."
            raise ApiError(401, message, "invalid_api_key")
    # A web page can make its reader's browser call loopback. These two headers give it away.
    elif not all(
        map(_is_local, [f"//{headers.get('host')}", headers.get("origin", "//localhost")])
    ):
        message = f"Call this server as localhost, and from no web site. Or set {KEY_VARIABLE}."
        raise ApiError(403, message, "forbidden")


def _is_local(url: str) -> bool:
    try:
        return _is_loopback(urlsplit(url).hostname or "")
    except ValueError:
        return False


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"
