"""A class's settings and seats, as they are kept in its folder."""

import os
import re
import secrets
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import chain, count
from pathlib import Path
from typing import Any

from anyascii import anyascii
from pydantic import TypeAdapter

from tritonlab import LabError, material, stored
from tritonlab.classroom.passwords import PRIVATE, write_passwords
from tritonlab.classroom.roster import MAX_SEATS, Person
from tritonlab.classroom.roster.table import address
from tritonlab.sharing.loads import TURN_CALLERS, TURN_SECONDS
from tritonlab_tools.repository import not_found

# Format 2 adds a cluster's settings. Other classes stay at 1, which an older image can read.
FORMAT, ONE_HOST_FORMAT = 2, 1
CLUSTER, CLUSTER_FORMAT = "cluster.json", 1  # where the class is, apart from class.json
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

    processes: bool = False  # with neither this nor `kubernetes`, containers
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
    kubernetes: bool = False
    context: str = ""
    namespace: str = "tritonlab-class"
    image: str = ""
    triton_image: str = ""
    replicas: int = 2
    idle_minutes: float = 120  # longer than a lunch
    values: dict[str, Any] = field(default_factory=dict)  # the instructor's own, for the charts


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
    def scheme(self) -> str:
        return "https" if self.settings.tls else "http"

    @property
    def url(self) -> str:
        address = self.settings.address
        host = "THIS-HOST" if address == "0.0.0.0" else address
        return f"{self.scheme}://{host}:{self.settings.port}/"

    def home(self, login: str) -> Path:
        return self.folder / "seats" / login

    def workspace(self, login: str) -> Path:
        return self.home(login) / "workspace"

    def add_seats(self, total: int) -> None:
        """Add nameless seats until there are `total` in all."""
        while len(self.seats) < total:
            self._add(Person())

    def add_people(self, people: Iterable[Person]) -> None:
        """Those who have a seat keep it, with its password."""
        people, free = list(people), list(self.seats)
        seats: dict[int, Seat] = {}
        # Emails first, so that nobody takes a namesake's seat.
        for is_same in (_same_email, _same_login, _same_name):
            for number, person in enumerate(people):
                found = [] if number in seats else [s for s in free if is_same(s.person, person)]
                if len(found) > 1:
                    raise LabError(
                        f"{person.name or person.login!r} could be {found[0].login} or "
                        f"{found[1].login}. Give this person's email in the roster."
                    )
                if found:
                    seats[number] = free.pop(free.index(found[0]))
        for number, person in enumerate(people):
            if number in seats:
                seats[number].person = seats[number].person.updated(person)
            else:
                self._add(person)

    def _add(self, person: Person) -> None:
        if len(self.seats) >= MAX_SEATS:
            raise LabError(f"A class has at most {MAX_SEATS} seats. Make two classes of it.")
        wish = (person.login or person.email).partition("@")[0] or person.name
        stem = "-".join(re.findall("[a-z0-9]+", anyascii(wish).lower()))[:30].strip("-")
        if stem:
            logins = chain([stem], (f"{stem}-{number}" for number in count(2)))
        else:
            logins = chain(f"seat-{number:02}" for number in count(len(self.seats) + 1))
        taken = {seat.login for seat in self.seats}
        self.seats.append(Seat(next(login for login in logins if login not in taken), person))

    def find(self, names: Iterable[str]) -> list[Seat]:
        """The seats with these logins or emails, each once."""
        known = {seat.person.email.lower(): seat for seat in self.seats if seat.person.email}
        known |= {seat.login: seat for seat in self.seats}
        found = {}
        for name in (name.strip().lower() for name in names):
            if name not in known:
                raise LabError(not_found("seat", name, known))
            found[known[name].login] = known[name]
        return list(found.values())

    def stored_seats(self) -> list[Seat]:
        """The seats as they were last saved."""
        return load_room(self.folder).seats if (self.folder / STATE).exists() else []

    def save(self) -> None:
        now, before = (
            [[seat.login, seat.password, seat.person.name, seat.person.email] for seat in seats]
            for seats in (self.seats, self.stored_seats())
        )
        try:
            for name in ("", "hub", "seats"):
                (self.folder / name).mkdir(mode=0o700, parents=True, exist_ok=True)
            write_passwords(self.folder / PASSWORDS, now, before)
        except OSError as error:
            raise LabError(
                f"Cannot write to {self.folder}: {error.strerror}. "
                "Set TRITONLAB_CLASS to a folder that you can write to."
            ) from None
        content = TypeAdapter(Room).dump_python(self, mode="json", exclude={"folder"})
        version = FORMAT if self.settings.kubernetes else ONE_HOST_FORMAT
        stored.save(self.folder / STATE, version, content, PRIVATE)
        if self.settings.kubernetes:
            where = {"context": self.settings.context, "namespace": self.settings.namespace}
            stored.save(self.folder / CLUSTER, CLUSTER_FORMAT, {"id": self.id, **where})


def _same_email(seated: Person, person: Person) -> bool:
    # Earlier releases could keep an email as the login, or inside the name.
    found = [address(text) for text in (seated.email, seated.login, seated.name)]
    return person.email.casefold() in [each[1].casefold() for each in found if each]


def _same_login(seated: Person, person: Person) -> bool:
    told_apart = seated.email and person.email
    same = person.login.casefold() == seated.login.casefold()
    return bool(person.login) and same and not told_apart


def _same_name(seated: Person, person: Person) -> bool:
    told_apart = (seated.email and person.email) or (seated.login and person.login)
    return bool(person.name) and person.name.casefold() == seated.name.casefold() and not told_apart


def class_folder() -> Path:
    if chosen := os.environ.get("TRITONLAB_CLASS"):
        return Path(chosen).expanduser().resolve()
    return material.ROOT / "classroom" if material.IN_CHECKOUT else Path.home() / "tritonlab-class"


def recall_cluster(folder: Path) -> Room | None:
    """An empty room with the id and the place of the class that this folder had on a cluster."""
    try:
        known = stored.load(folder / CLUSTER, CLUSTER_FORMAT, advice="")
        settings = Settings(kubernetes=True, context=known["context"], namespace=known["namespace"])
        return Room(folder, settings, id=known["id"])
    except (stored.Damaged, KeyError):
        return None


def load_room(folder: Path | None = None) -> Room:
    folder = folder or class_folder()
    path = folder / STATE
    try:
        path.open("rb").close()  # a file that is missing, or is someone else's, is not damaged
        content = stored.load(path, FORMAT, advice="")
        return TypeAdapter(Room).validate_python({**content, "folder": folder})
    except FileNotFoundError:
        raise LabError(
            f"There is no class in {folder}. Start one with `class up`, or set TRITONLAB_CLASS."
        ) from None
    except OSError as error:
        raise LabError(f"Cannot read {path}: {error.strerror}. Run this as its owner.") from None
    except (stored.Damaged, ValueError):
        raise LabError(
            f"{path} is damaged. With the class down, move it away and run `class up` with the "
            "same roster: the seats keep their work, and get new passwords."
        ) from None
