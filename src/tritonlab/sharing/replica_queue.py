"""Who has which replica of the shared Triton, and who is next. Times are in seconds.

A file lock cannot be trusted across nodes, so a turn here is a lease: it lasts only while its
owner is heard from. Nothing is stored. After a restart the owners say what they had.
"""

from collections.abc import Iterable
from dataclasses import dataclass

LEASE_SECONDS = 10


@dataclass
class Ticket:
    label: str
    place: float | None = None  # when it joined the queue
    replica: str | None = None  # the one that it has, as HOST:HTTP_PORT
    prefers: str | None = None
    heard_at: float = 0
    began_at: float = 0


class ReplicaQueue:
    def __init__(self, longest_turn: float, now: float) -> None:
        self.tickets: dict[str, Ticket] = {}  # by a key that only the owner knows
        self._longest_turn = longest_turn
        # Until then, a turn that an earlier queue gave may still be running.
        self._opens_at = now + LEASE_SECONDS

    def hear(self, key: str, said: Ticket, now: float) -> Ticket | None:
        """Join the queue, or stay in it. None if the turn that its owner speaks of is over."""
        if key not in self.tickets:
            is_recovering = now < self._opens_at
            if said.replica and (not is_recovering or said.replica in self.holders()):
                return None
            if said.place is None or not is_recovering:
                said.place = now
            said.began_at = now
            self.tickets[key] = said
        self.tickets[key].heard_at = now
        return self.tickets[key]

    def leave(self, key: str) -> None:
        self.tickets.pop(key, None)

    def advance(self, replicas: Iterable[str], now: float) -> None:
        """Drop those who are silent or overdue, and give each free replica to whoever is next."""
        for key, ticket in list(self.tickets.items()):
            is_overdue = ticket.replica and now - ticket.began_at > self._longest_turn
            if is_overdue or now - ticket.heard_at > LEASE_SECONDS:
                del self.tickets[key]
        if now < self._opens_at:
            return
        free = sorted(set(replicas) - set(self.holders()))
        for ticket in self.waiting()[: len(free)]:
            # The same one as last time, so that a comparison stays on one machine if it can.
            ticket.replica = ticket.prefers if ticket.prefers in free else free[0]
            ticket.began_at = now
            free.remove(ticket.replica)

    def holders(self) -> dict[str, Ticket]:
        return {each.replica: each for each in self.tickets.values() if each.replica}

    def waiting(self) -> list[Ticket]:
        tickets = (each for each in self.tickets.values() if not each.replica)
        return sorted(tickets, key=lambda each: each.place or 0)
