"""`tritonlab fetch`."""

from tritonlab.course import weights
from tritonlab.course.environments import LESSON_PACKAGES, pack_environment
from tritonlab.course.tracks import load_track


def fetch_everything(track_name: str | None) -> None:
    track = load_track(track_name)
    # Exercises use the cpu track's models on either track.
    weights.prepare_track(load_track("cpu"))
    weights.prepare_track(track)
    print("Lesson 02's packed environment:")
    pack_environment(*LESSON_PACKAGES)
    print(f"The {track.name} track is ready to run with no network.")
