"""Rosters as people save them, and the seats that are made from them."""

import csv
import io
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tritonlab import LabError
from tritonlab.classroom.room import PASSWORDS, Room, load_room
from tritonlab.classroom.roster import Named, Person, read_roster

TWO = [Person("Zoë Example", "zoe@example.org"), Person("Max Sample", "max@example.org")]


def read(folder, content, name="roster.csv", report=print, **named):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_roster(folder / name, Named(**named), report)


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
        "Order ID,Order date,Attendee first name,Attendee last name,Attendee email,Ticket type\n"
        "70,,Info Requested,Info Requested,Info Requested,General\n"
        "71,2026-01-05,Zoë,Example,zoe@example.org,Student\n72,,Max,Sample,max@example.org,General",
        "Buyer email,Event name,Attendee name,Attendee email\n"
        "b@example.org,Lab,Zoë Example,zoe@example.org\nb@example.org,Lab,Max Sample,max@example.org",
        "Timestamp,Username,Full name\n1/5/2026 9:00,zoe@example.org,Zoë Example\n"
        "1/5/2026 9:01,max@example.org,Max Sample",
        "Timestamp,Name,Your email address\n9:00,Zoë,zoe@example.org\n"
        "9:01,Max Sample,max@example.org\n9:02,Zoë Example,zoe@example.org",
        "Name,Work Email\nZoë Example,zoe@example.org\nMax Sample,mailto:max@example.org",
        "Zoë Example <zoe@example.org>\nMax Sample <max@example.org>\n",
        '"Zoë Example" <zoe@example.org>; Max Sample <max@example.org>',
        'Attendees\n"Zoë Example" <zoe@example.org>\nMax Sample <max@example.org>',
        "Wer,Post,Karte\nZoë Example,zoe@example.org,Student\nMax Sample,max@example.org,General",
        "Zoë Example,zoe@example.org,Student\nMax Sample,max@example.org,General",
        "Teacher:,t@example.org\nName,Email\nZoë Example,zoe@example.org\nMax Sample,max@example.org",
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
        ("", "there is nobody"),
        ("Name\n", "lists 0 people"),
        ("Who,Ticket\nAda,General\nBob,Student\nCy,Professional", "--name-column"),
        ("Ada,Student\nBob,General Admission\nCy,Early Bird", "--name-column"),
        ("Student,Ada\nGeneral,Bob\nProfessional,Cy", "--name-column"),
        ("Ada\nBob\nLearner\nCy", "line 3, 'Learner', looks like a heading, but line 1"),
        ("A,a@example.org\nName,Email\nZ,z@example.org", "looks like a heading, but line 1"),
        ("Teilnehmer\nZoë Example\nMax Sample", "line 1, 'Teilnehmer', is unlike"),
        ("Name,Work,Home\nA,a@example.org,b@example.org", "'Work', 'Home'. Choose with --email-"),
        ("Name,Email\nA,a@example.org\nB,b at example.org", "line 3 has 'b at example.org'"),
        ("Name\nAda\nada", "lines 2 and 3"),
        ("Name,Email\nMaria Garcia,o@example.org\nAna Maria Garcia,o@example.org", "lines 2 and 3"),
        ("Nom complet\nZoë Example\nMax Sample", "line 1, 'Nom complet', is unlike"),
        ("a\n" * 5001, "over 5,000 lines"),
        ("a," * 1001, "over 1,000 columns"),
        ("Name,Email\nA,a@example.org\nB,A@Example.org", "lines 2 and 3"),
        ("Name,Email\nExample, Zoë,zoe@example.org", "line 2 has more columns"),
        ("Name,Diet\n,none", "--name-column"),
        ('Name,Email\n"Zoë,zoe@example.org\nMax,max@example.org', "quote"),
        ("Name\nZoë".encode("cp1252"), "Save it as UTF-8"),
        ("\n".join(map(str, range(1001))), "1 to 1000"),
        ("x" * 201, "over 200 characters"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_roster_is_refused_with_its_cause(tmp_path, content, cause):
    with pytest.raises(LabError, match=cause):
        read(tmp_path, content)


CANVAS = """\
Student,ID,SIS User ID,SIS Login ID,Section,Quiz 1 (101)
,,,,,Manual Posting
    Points Possible,,,,,10.00
"Example, Zoë",11,900011,zoe{0},Lab A,9
"Sample, Max",12,900012,max{0},Lab A,
"Student, Test",13,,5f1c09d2e7,Lab A,
"""


def test_canvas_gives_its_students_and_says_what_was_used_and_left_out(tmp_path):
    said = []
    assert read(tmp_path, CANVAS.format("@example.org"), report=said.append) == [
        Person("Example, Zoë", "zoe@example.org"),
        Person("Sample, Max", "max@example.org"),
    ]
    assert {"  Names: 'Student'", "  Emails: 'SIS Login ID'"} <= set(said)
    assert re.findall(r"Left out line (\d)", str(said)) == ["2", "3", "6"]
    assert read(tmp_path, CANVAS.format(""))[0] == Person("Example, Zoë", login="zoe")
    with_a_guest = CANVAS.format("") + "Guest,14,,guest@example.org,Lab A,"
    assert read(tmp_path, with_a_guest)[2] == Person("Guest", "guest@example.org")


def test_one_pasted_line_of_emails_is_a_list(tmp_path):
    people = read(tmp_path, "zoe@example.org, max@example.org; zoe@example.org\n")
    assert people == [Person("", person.email) for person in TWO]


def test_a_ticket_type_is_never_a_heading_and_unused_columns_are_named(tmp_path):
    said = []
    content = "Who,Contact,Ticket\nAda,,Student\nBob,p1@example.org,General\nCy,p2@example.org,Pro"
    assert [p.email for p in read(tmp_path, content, report=said.append)] == [
        "p1@example.org",
        "p2@example.org",
    ]
    assert "'Who', 'Ticket'. If one holds the names, add --name-column" in str(said)
    assert "Left out line 2, 'Ada, Student': it has no name, email or login" in str(said)
    assert [p.name for p in read(tmp_path, content, names=["who"])] == ["Ada", "Bob", "Cy"]


@pytest.mark.parametrize(
    "heading",
    ["Attendees", "List of participants", "Teilnehmer:", "Roster\nNAMES", "Triton workshop\nName"],
)
def test_a_lone_heading_is_not_a_person(tmp_path, heading):
    assert read(tmp_path, f"{heading}\nAda\nLearner\n") == [Person("Ada"), Person("Learner")]


def test_options_name_columns_by_heading_or_number(tmp_path):
    rows = "Example;Zoë;zoe@example.org;b@example.org\nSample;Max;max@example.org;c@example.org"
    assert read(tmp_path, rows, names=["2", "1"], email="3") == TWO
    headed = f"Nom;Prénom;Courriel;Chef\n{rows}"
    assert read(tmp_path, headed, names=["prénom", "Nom"], email="Courriel") == TWO
    with pytest.raises(LabError, match=r"no column 'Mail'\. Choose from 'Nom', 'Prénom'"):
        read(tmp_path, headed, email="Mail")


@pytest.mark.parametrize(
    "seated",
    [
        TWO[0],
        Person("Zoë Example"),
        Person("Zoë E.", login="zoe@example.org"),  # as earlier releases read these rosters
        Person("Zoë Example <zoe@example.org>"),
    ],
)
def test_a_seat_is_recognised_again_and_never_loses_its_email(tmp_path, seated):
    room = Room(tmp_path)
    for person in (seated, TWO[0], Person("zoë example")):
        room.add_people([person])
    assert [seat.person.email for seat in room.seats] == ["zoe@example.org"]


def test_namesakes_keep_their_own_seats_or_are_refused(tmp_path):
    room = Room(tmp_path)
    twins = [Person("Max", "a@example.org"), Person("Max", "b@example.org")]
    room.add_people(twins)
    room.add_people(reversed(twins))
    assert [seat.person for seat in room.seats] == twins
    with pytest.raises(LabError, match="could be a or b"):
        room.add_people([Person("Max")])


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


PIECES = ["Name", "Student", "Email", "a@b", "x", "1", " ", *',;"\n\t@<>:']


@settings(max_examples=1000)
@given(st.lists(st.sampled_from(PIECES), max_size=20).map("".join))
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
    assert [row[0] for row in rows] == ["zoe", "max", "1-1", "li", "seat-05"]
    assert [row[1] for row in rows[:2]] == [seat.password for seat in room.seats]
    assert (len({row[1] for row in rows}), rows[2][2]) == (5, "'=1+1")
    assert {(tmp_path / name).stat().st_mode & 0o77 for name in (PASSWORDS, "class.json")} == {0}
