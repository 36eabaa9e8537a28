"""`tritonlab fetch`."""

from tritonlab import LabError, weights
from tritonlab.bench.launcher import perf_analyzer_path
from tritonlab.weights.environments import LESSON_PACKAGES, pack_environment
from tritonlab.weights.tracks import load_track


def fetch_everything(track_name: str | None, *, check: bool) -> None:
    track = load_track(track_name)
    tracks = [load_track("cpu"), track]  # exercises use the cpu track's models on either
    if check:
        if missing := list(dict.fromkeys(w for each in tracks for w in weights.missing(each))):
            raise LabError(
                f"These weights are missing: {', '.join(missing)}. "
                f"Run `fetch --track {track.name}` while there is a network."
            )
        print(f"The {track.name} track's weights are all here.")
        return
    for each in tracks:
        weights.prepare_track(each)
    perf_analyzer_path()  # a classroom's seats may not write to the cache
    print("Lesson 02's packed environment:")
    pack_environment(*LESSON_PACKAGES)
    print(f"The {track.name} track is ready to run with no network.")
