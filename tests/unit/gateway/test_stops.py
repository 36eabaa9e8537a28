from hypothesis import given
from hypothesis import strategies as st

from tritonlab.gateway.stops import StopFilter

TEXTS = st.text("ab é", max_size=6)
STOPS = st.lists(st.text("ab é", min_size=1, max_size=4), max_size=4)


def filtered(pieces, stops):
    stop_filter, sent = StopFilter(stops), ""
    for piece in pieces:
        sent += stop_filter.feed(piece)
        if stop_filter.stopped:
            break
    return sent + stop_filter.held, stop_filter.stopped


@given(st.lists(TEXTS, max_size=8), STOPS)
def test_any_split_of_a_text_ends_before_the_first_stop_string_to_be_complete(pieces, stops):
    text = "".join(pieces)
    expected = text, False
    for end in reversed(range(len(text) + 1)):
        if lengths := [len(stop) for stop in stops if text[:end].endswith(stop)]:
            expected = text[: end - max(lengths)], True
    assert filtered(pieces, stops) == filtered([text], stops) == expected


def test_only_what_could_become_a_stop_string_is_held_back():
    stops = StopFilter(["blue"])
    assert [stops.feed(piece) for piece in ("The", " bl", "ack", " b", "lue sea")] == [
        *("The", " ", "black", " ", ""),
    ]
