"""Rosters as people save them, and the seats that are made from them."""

import csv
import io
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tritonlab import LabError
from tritonlab.classroom.room import PASSWORDS, Room, load_room
from tritonlab.classroom.roster import Person, read_roster

TWO = [Person("Zoë Example", "zoe@example.org"), Person("Max Sample", "max@example.org")]


def read(folder, content, name="roster.csv"):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_roster(folder / name)


@pytest.mark.parametrize(
    "content",
    [
        "Name,Email\nZoë Example,zoe@example.org\nMax Sample,max@example.org",
        "\ufeffNAME;E-Mail;\r\n Zoë  Example ;zoe@example.org;\r\n;;\r\n"
        "Max Sample;max@example.org;\r\n",
        "Name\tEmail\nZoë Example\tzoe@example.org\nMax Sample\tmax@example.org\n".encode("utf-16"),
        'sep=;\n"Email Address";"Full name"\n"zoe@example.org";"Zoë Example"\n'
        "max@example.org;Max Sample",
        "Workshop, day 1\n\nLast name,First name,Diet,email\nExample,Zoë,,zoe@example.org\n"
        "Last name,First name,Diet,email\nSample,Max,none,max@example.org",
        "First name,Name,Email\nZoë,Example,zoe@example.org\nMax,Max Sample,max@example.org\n"
        "---,---\nTotal,2",
    ],
)
def test_a_spreadsheets_many_forms_give_the_same_people(tmp_path, content):
    assert read(tmp_path, content) == TWO


def test_one_column_needs_no_heading_and_may_hold_commas(tmp_path):
    assert read(tmp_path, "Zoë\n\nmax@example.org\n") == [Person("Zoë"), Person("", TWO[1].email)]
    for content in ('Name\n"Example, Zoë"', "Name\nExample, Zoë"):
        assert read(tmp_path, content) == [Person("Example, Zoë")]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "lists nobody"),
        ("Name\n", "lists 0 people"),
        ("Zoë,zoe@example.org", "no heading"),
        ("Name,Email\nA,a@example.org\nB,A@Example.org", "lines 2 and 3"),
        ("Name,Email\nExample, Zoë,zoe@example.org", "line 2, has more columns"),
        ("Name,Diet\n,none", "line 2, has no name"),
        ('Name,Email\n"Zoë,zoe@example.org\nMax,max@example.org', "quote"),
        ("Name\nZoë".encode("cp1252"), "Save it as UTF-8"),
        ("\n".join(map(str, range(201))), "1 to 200"),
        ("x" * 201, "over 200 characters"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_roster_is_refused_with_its_cause(tmp_path, content, cause):
    with pytest.raises(LabError, match=cause):
        read(tmp_path, content)


def test_a_name_keeps_its_joiners_and_loses_control_characters(tmp_path):
    assert read(tmp_path, "a\u200cb\x07") == [Person("a\u200cb")]


def test_a_workbook_is_told_from_a_csv(tmp_path):
    with pytest.raises(LabError, match="Save it as CSV"):
        read(tmp_path, b"PK\x03\x04", "roster.XLSX")


NAMES = (
    st.text("aé李 ,;\"'=/.|", min_size=1, max_size=8)
    .map(lambda t: " ".join(t.split()))
    .filter(bool)
)


@given(st.lists(NAMES, min_size=1, max_size=6), st.sampled_from(",;\t"))
def test_any_names_come_back_whole_and_get_plain_distinct_logins(
    tmp_path_factory, names, delimiter
):
    folder, text = tmp_path_factory.getbasetemp(), io.StringIO()
    people = [Person(name, f"same@{number}.example") for number, name in enumerate(names)]
    rows = [["Name", "Email"], *([person.name, person.email] for person in people)]
    csv.writer(text, delimiter=delimiter).writerows(rows)
    assert read(folder, text.getvalue()) == people
    room = Room(folder)
    room.add_people([*people, *(Person(name) for name in set(names))])
    logins = {seat.login for seat in room.seats if re.fullmatch("[a-z0-9][a-z0-9-]*", seat.login)}
    assert len(logins) == len(names) + len(set(names))


@given(st.text('Name,;"\n\t@x', max_size=30))
def test_any_text_is_read_or_refused(tmp_path_factory, text):
    try:
        assert read(tmp_path_factory.getbasetemp(), text)
    except LabError as error:
        assert "roster.csv" in str(error)


def test_a_longer_roster_keeps_seats_and_passwords_and_names_stay_text(tmp_path):
    room = Room(tmp_path)
    room.add_people(TWO)
    room.save()
    again = load_room(tmp_path)
    again.add_people([Person("=1+1"), Person("Zoë E.", "ZOE@example.org"), Person("李")])
    again.add_seats(5)
    again.save()
    rows = list(csv.reader(io.StringIO((tmp_path / PASSWORDS).read_text("utf-8-sig"))))[1:]
    assert [row[0] for row in rows] == ["zoe", "max", "1-1", "seat-04", "seat-05"]
    assert [row[1] for row in rows[:2]] == [seat.password for seat in room.seats]
    assert (len({row[1] for row in rows}), rows[2][2]) == (5, "'=1+1")
    assert {(tmp_path / name).stat().st_mode & 0o77 for name in (PASSWORDS, "class.json")} == {0}
