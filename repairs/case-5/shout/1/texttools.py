"""Helpers for text."""


def louder(text: bytes) -> bytes:
    return text.upper()
