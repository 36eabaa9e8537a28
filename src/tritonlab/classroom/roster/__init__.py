"""Read a list of people, as a spreadsheet or a sign-up service saves it."""

from tritonlab.classroom.roster.columns import Named
from tritonlab.classroom.roster.people import MAX_SEATS, Person, read_roster

__all__ = ["MAX_SEATS", "Named", "Person", "read_roster"]
