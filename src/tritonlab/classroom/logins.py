"""Who may log in to the hub."""

import hmac
from typing import Any

from jupyterhub.auth import Authenticator

from tritonlab.classroom import sessions
from tritonlab.classroom.room import load_room


class SeatPasswords(Authenticator):  # type: ignore[misc]
    """Only a seat's own generated password. There is no way to sign up."""

    def get_handlers(self, app: Any) -> list[tuple[str, Any]]:
        return [*sessions.HANDLERS, *super().get_handlers(app)]

    async def authenticate(self, handler: Any, data: dict[str, str]) -> str | None:
        login = data.get("username", "").strip().lower()
        typed = data.get("password", "").strip().encode(errors="replace")
        for seat in load_room().seats:  # read each time, so that a latecomer needs no restart
            known = login in (seat.login, seat.person.email.lower() or seat.login)
            if known and hmac.compare_digest(typed, seat.password.encode()):
                return seat.login
        return None
