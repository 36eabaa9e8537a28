"""The queue for replicas, on a clock of the test's own."""

from hypothesis import given
from hypothesis import strategies as st

from tritonlab.sharing.replica_queue import LEASE_SECONDS, ReplicaQueue, Ticket

LONGEST = 60


def open_queue(*keys, replicas="ab"):
    queue = ReplicaQueue(LONGEST, now=-LEASE_SECONDS)
    for key in keys:
        queue.hear(key, Ticket(key), 0)
    queue.advance(replicas, 0)
    return queue


def holders(queue):
    return {ticket.label: replica for replica, ticket in queue.holders().items()}


def test_a_silent_owner_loses_its_replica_and_cannot_claim_it_back():
    queue = open_queue("zoe", "max", "ida")
    for now in (LEASE_SECONDS - 1, LEASE_SECONDS + 1):
        assert holders(queue) == {"zoe": "a", "max": "b"}
        for key in ("max", "ida"):
            queue.hear(key, Ticket(key), now)
        queue.advance("ab", now)
    assert holders(queue) == {"ida": "a", "max": "b"}
    assert queue.hear("zoe", Ticket("zoe", 0, "a"), now) is None


def test_a_turn_ends_at_the_cap_even_if_its_owner_talks_on():
    queue = open_queue("zoe", "max", replicas="a")
    for now in range(LONGEST + 2):
        assert holders(queue) == {"zoe": "a"}
        for key in ("zoe", "max"):
            queue.hear(key, Ticket(key), now)
        queue.advance("a", now)
    assert holders(queue) == {"max": "a"}


def test_a_free_replica_is_the_one_from_last_time_and_an_old_place_counts_for_nothing():
    queue = open_queue(replicas="")
    queue.hear("zoe", Ticket("zoe", prefers="b"), 1)
    queue.hear("max", Ticket("max", prefers="b"), 2)
    queue.hear("ida", Ticket("ida", place=-99), 3)
    queue.advance("ab", 3)
    assert holders(queue) == {"zoe": "b", "max": "a"}


EVENTS = st.sampled_from(["join", "join", "finish", "die", "restart", "wait"])


@given(st.integers(1, 4), st.lists(st.tuples(EVENTS, st.integers(0, 99)), max_size=60))
def test_no_two_share_a_replica_and_all_are_served_in_order(count, events):
    """Through deaths of owners and restarts of the queue. An owner knows only what it was told."""
    replicas, queue = "abcd"[:count], ReplicaQueue(10_000, 0)
    owners, joined, served, dead = {}, [], [], set()
    ending = [("finish", 0)] * (len(events) + 1) * (LEASE_SECONDS + 2)
    for now, (event, number) in enumerate([*events, *ending]):
        testing = [key for key, said in owners.items() if said.replica]
        if event == "join":
            joined.append(str(now))
            owners[str(now)] = Ticket(str(now))
        elif event == "finish" and testing:
            queue.leave(key := testing[number % len(testing)])
            del owners[key]
        elif event == "die" and owners:
            dead.add(key := list(owners)[number % len(owners)])
            del owners[key]
        elif event == "restart":
            queue = ReplicaQueue(10_000, now)

        for key in reversed(owners):
            said = owners[key]
            told = queue.hear(key, Ticket(key, said.place, said.replica), now)
            said.place = told.place
        queue.advance(replicas, now)
        for key, said in owners.items():
            if not said.replica and queue.tickets[key].replica:
                said.replica = queue.tickets[key].replica
                served.append(key)
        in_use = [said.replica for said in owners.values() if said.replica]
        assert len(in_use) == len(set(in_use))
    assert served == [key for key in joined if key in served or key not in dead]
