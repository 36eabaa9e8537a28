"""Make the hub safe on a computer that learners share."""

import asyncio
import re
from typing import Any

from jupyterhub.apihandlers.auth import OAuthAuthorizeHandler
from jupyterhub.handlers.base import UserUrlHandler
from jupyterhub.handlers.login import LogoutHandler
from jupyterhub.handlers.pages import SpawnHandler, SpawnPendingHandler
from jupyterhub.utils import new_token


class EndEverySession(LogoutHandler):  # type: ignore[misc]
    """JupyterHub only asks the browser to forget its cookie. A copy of it would still work."""

    async def default_handle_logout(self) -> None:
        user = self.current_user
        if user:
            user.orm_user.cookie_id = new_token()
            for secret in (*user.api_tokens, *user.oauth_codes):
                self.db.delete(secret)
            self.db.commit()
            # JupyterHub would leave a seat running that has not finished starting.
            if starting := user.spawner._spawn_future:
                await asyncio.wait([starting])
        await super().default_handle_logout()


class OwnSeat:
    """A tab or a bookmark that the last learner left leads to one's own seat, not to an error."""

    def seat_asked_for(self: Any) -> str | None:
        client = self.get_argument("client_id", "")
        asked = re.match(r"/hub/(?:user|spawn|spawn-pending)/([^/]+)", self.request.path)
        asked = asked or re.fullmatch("jupyterhub-user-(.+)", client)
        return asked[1] if asked else None

    async def prepare(self: Any) -> None:
        await super().prepare()  # type: ignore[misc]
        is_a_page = self.request.headers.get("Sec-Fetch-Mode") == "navigate"
        user = self.current_user
        if is_a_page and user and self.seat_asked_for() not in (None, user.name):
            self.redirect(self.hub.base_url)


def _for_own_seat(handler: type) -> type:
    return type(handler.__name__, (OwnSeat, handler), {})


HANDLERS: list[tuple[str, Any]] = [
    ("/logout", EndEverySession),
    ("/api/oauth2/authorize", _for_own_seat(OAuthAuthorizeHandler)),
    ("/user/(?P<user_name>[^/]+)(?P<user_path>/.*)?", _for_own_seat(UserUrlHandler)),
    ("/spawn/([^/]+)", _for_own_seat(SpawnHandler)),
    ("/spawn-pending/([^/]+)", _for_own_seat(SpawnPendingHandler)),
]
