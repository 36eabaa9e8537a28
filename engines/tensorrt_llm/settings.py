"""Read and check configs/tensorrt_llm.toml."""

import re
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

MAX_BYTES = 100_000
PRESET_KEYS = ("model", "revision", "converter", "dtype", "tp_size")
# Nothing in these could end a config's string, or pass for an option.
NAME, VALUE = re.compile(r"\w[\w.-]*", re.ASCII), re.compile(r"(?!--)[\w .,:;/{}@+-]*", re.ASCII)


class Stop(Exception):
    """Ends the launch. The message names the cause and the next step."""


@dataclass(frozen=True)
class Settings:
    preset: dict[str, str]
    build: dict[str, str]
    templates: dict[str, str]
    defaults: list[str]

    @property
    def ranks(self) -> int:
        return int(self.preset["tp_size"])


def read_settings(path: Path, preset_name: str) -> Settings:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise Stop(f"{path} is over {MAX_BYTES:,} bytes. Is it really the settings file?")
        content = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError, RecursionError) as error:
        raise Stop(f"Cannot read {path}: {error}. It must be TOML, saved as UTF-8.") from None
    require_keys("The file", content, ("presets", "build", "templates", "defaults"))
    presets = {name.lower(): each for name, each in table("presets", content["presets"]).items()}
    if preset_name.lower() not in presets or not NAME.fullmatch(preset_name):
        raise Stop(f"There is no preset {preset_name!r}. Use one of: {', '.join(presets)}.")
    preset = texts(f"presets.{preset_name}", presets[preset_name.lower()])
    require_keys(f"[presets.{preset_name}]", preset, PRESET_KEYS)
    build = texts("build", content["build"])
    if wrong := {"tp_size", "pp_size"} & set(build):
        raise Stop(f"trtllm-build has no --{min(wrong)}: the converter splits. Set it in a preset.")
    for name, value in [("tp_size", preset), ("max_batch_size", build)]:
        if not re.fullmatch("[1-9][0-9]{0,3}", value.get(name, "")):
            raise Stop(f"{name} is {value.get(name)}. Set it to a whole number from 1 to 9999.")
    defaults = table("defaults", content["defaults"]).get("variables")
    if not isinstance(defaults, list) or not all(isinstance(name, str) for name in defaults):
        raise Stop('[defaults] needs a list of names, such as variables = ["decoding_mode"].')
    return Settings(preset, build, texts("templates", content["templates"]), defaults)


def table(name: str, value: Any) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise Stop(f"{name} must be a table. Write [{name}] on a line of its own.")
    return value


def require_keys(where: str, given: dict[str, Any], keys: tuple[str, ...]) -> None:
    if odd := sorted(set(given) ^ set(keys)):
        raise Stop(f"{where} must have exactly {', '.join(keys)}. Check {' and '.join(odd)}.")


def texts(name: str, values: Any) -> dict[str, str]:
    for key, value in table(name, values).items():
        plain = isinstance(value, str | int | float) and VALUE.fullmatch(str(value))
        if not (plain and NAME.fullmatch(key)):
            raise Stop(
                f"In [{name}], {key!r} is {value!r}. Give one number, true, false, or a text of "
                "letters, digits and . , : ; / { } @ + - _"
            )
    return {key: str(value) for key, value in values.items()}
