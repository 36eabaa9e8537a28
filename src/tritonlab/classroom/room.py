"""A class's settings and seats, as they are kept in its folder."""

import csv
import json
import os
import re
import secrets
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import TypeAdapter

from tritonlab.bench.sharing import TURN_CALLERS, TURN_SECONDS
from tritonlab.classroom.roster import MAX_SEATS, Person, identity
from tritonlab.course import material
from tritonlab.errors import LabError

FORMAT = 1
STATE, PASSWORDS, CERTIFICATE, TLS_KEY = "class.json", "passwords.csv", "tls.crt", "tls.key"
_LETTERS = "abcdefghjkmnpqrstuvwxyz23456789"  # none that can be misread on paper


def _password() -> str:
    return "-".join("".join(secrets.choice(_LETTERS) for _ in range(4)) for _ in range(3))


@dataclass
class Seat:
    login: str
    person: Person = field(default_factory=Person)
    password: str = field(default_factory=_password)


@dataclass
class Settings:
    """What the instructor chose."""

    processes: bool = False  # or else containers
    track: str = "gpu"
    config_name: str = "default"
    cores: int = 2
    memory_gb: float = 3
    quick: bool = False
    turn_seconds: int = TURN_SECONDS
    turn_callers: int = TURN_CALLERS
    address: str = "127.0.0.1"
    port: int = 8080
    tls: bool = False


@dataclass
class Room:
    folder: Path
    settings: Settings = field(default_factory=Settings)
    seats: list[Seat] = field(default_factory=list)
    id: str = field(default_factory=lambda: secrets.token_hex(8))  # marks the class's processes
    token: str = field(default_factory=lambda: secrets.token_hex(32))  # for the hub's API
    api_port: int = 0
    triton_url: str = ""  # as the host reaches it
    starts_triton: bool = True

    @property
    def url(self) -> str:
        address = self.settings.address
        host = "THIS-HOST" if address == "0.0.0.0" else address
        return f"{'https' if self.settings.tls else 'http'}://{host}:{self.settings.port}/"

    def home(self, login: str) -> Path:
        return self.folder / "seats" / login

    def workspace(self, login: str) -> Path:
        return self.home(login) / "workspace"

    def add_seats(self, count: int) -> None:
        """Add nameless seats until there are `count` in all."""
        while len(self.seats) < count:
            self._add(Person())

    def add_people(self, people: Iterable[Person]) -> None:
        """Those who have a seat keep it, with its password."""
        seated = {identity(seat.person): seat for seat in self.seats}
        for person in people:
            if seat := seated.get(identity(person)):
                seat.person = person
            else:
                self._add(person)

    def _add(self, person: Person) -> None:
        if len(self.seats) >= MAX_SEATS:
            raise LabError(f"A class has at most {MAX_SEATS} seats. Split it between two hosts.")
        wish = person.login or person.email.partition("@")[0] or person.name
        plain = unicodedata.normalize("NFKD", wish.casefold()).encode("ascii", "ignore").decode()
        stem = "-".join(re.findall("[a-z0-9]+", plain))[:30].strip("-")
        login = stem = stem or f"seat-{len(self.seats) + 1:02}"
        taken, number = {seat.login for seat in self.seats}, 1
        while login in taken:
            number += 1
            login = f"{stem}-{number}"
        self.seats.append(Seat(login, person))

    def save(self) -> None:
        content = TypeAdapter(Room).dump_python(self, mode="json", exclude={"folder"})
        rows = [[s.login, s.password, s.person.name, s.person.email] for s in self.seats]
        try:
            for name in ("", "hub", "seats"):
                (self.folder / name).mkdir(mode=0o700, parents=True, exist_ok=True)
            partial = self.folder / f"{STATE}.partial"
            for private in (partial, self.folder / PASSWORDS):
                private.touch(mode=0o600)
            partial.write_text(json.dumps({"format": FORMAT, **content}, indent=1), "utf-8")
            partial.replace(self.folder / STATE)
            write_csv(self.folder / PASSWORDS, [["login", "password", "name", "email"], *rows])
        except OSError as error:
            raise LabError(
                f"Cannot write to {self.folder}: {error.strerror}. "
                "Set TRITONLAB_CLASS to a folder that you can write to."
            ) from None


def class_folder() -> Path:
    if chosen := os.environ.get("TRITONLAB_CLASS"):
        return Path(chosen).expanduser().resolve()
    return material.ROOT / "classroom" if material.IN_CHECKOUT else Path.home() / "tritonlab-class"


def load_room(folder: Path | None = None) -> Room:
    folder = folder or class_folder()
    path = folder / STATE
    try:
        content = json.loads(path.read_bytes())
        if content["format"] > FORMAT:
            raise LabError(f"{path} was saved by a newer tritonlab. Update tritonlab.")
        return TypeAdapter(Room).validate_python({**content, "folder": folder})
    except FileNotFoundError:
        raise LabError(
            f"There is no class in {folder}. Start one with `class up`, or set TRITONLAB_CLASS."
        ) from None
    except OSError as error:
        raise LabError(f"Cannot read {path}: {error.strerror}. Run this as its owner.") from None
    except (ValueError, KeyError, TypeError, RecursionError):
        raise LabError(
            f"{path} is damaged. Move it away and run `class up` with the same roster: "
            "the seats keep their work, and get new passwords."
        ) from None


def write_csv(path: Path, rows: Iterable[Sequence[object]]) -> None:
    # With a byte-order mark, or Excel garbles accents. With ', or it runs a name as a formula.
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file).writerows(
            [re.sub(r"^(?=[=+@-])", "'", str(cell)) for cell in row] for row in rows
        )
