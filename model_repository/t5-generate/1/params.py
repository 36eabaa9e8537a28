"""The generation settings that a caller may choose, and their bounds."""

import json

Settings = dict[str, bool | int | float]

MAX_BYTES = 1000
MAX_NEW_TOKENS = 128
ALLOWED = {  # name: (default, lowest, highest). The default's type is the setting's type.
    "max_new_tokens": (64, 1, MAX_NEW_TOKENS),
    "num_beams": (1, 1, 4),
    "repetition_penalty": (1.0, 1.0, 2.0),
    "no_repeat_ngram_size": (0, 0, 5),
    "do_sample": (False, False, True),
    "temperature": (1.0, 0.1, 2.0),
    "top_p": (1.0, 0.1, 1.0),
}


def read_settings(raw: bytes) -> Settings:
    """Every setting: the caller's where given, and otherwise the default."""
    if len(raw) > MAX_BYTES:
        raise ValueError(f"INPUT_PARAMS_JSON is too long; the limit is {MAX_BYTES} bytes")
    try:
        given = json.loads(raw if raw.strip() else "{}")
    except (ValueError, RecursionError) as problem:
        raise ValueError(f"INPUT_PARAMS_JSON is not valid JSON: {problem}") from None
    if not isinstance(given, dict):
        raise ValueError('INPUT_PARAMS_JSON must be an object, such as {"num_beams": 2}')

    settings: Settings = {name: default for name, (default, _, _) in ALLOWED.items()}
    for name, value in given.items():
        if name not in ALLOWED:
            raise ValueError(f"INPUT_PARAMS_JSON has {name[:40]!a}; use {', '.join(ALLOWED)}")
        default, low, high = ALLOWED[name]
        kind = type(default)
        fits = type(value) is kind or (kind is float and type(value) is int)
        if not (fits and low <= value <= high):
            raise ValueError(
                f"INPUT_PARAMS_JSON has {name} {json.dumps(value)[:40]}; it must be "
                f"{kind.__name__}, from {json.dumps(low)} to {json.dumps(high)}"
            )
        settings[name] = kind(value)
    if not settings["do_sample"] and (settings["temperature"], settings["top_p"]) != (1, 1):
        raise ValueError('INPUT_PARAMS_JSON has temperature or top_p, which need "do_sample": true')
    return settings
