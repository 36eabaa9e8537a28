"""`tritonlab fetch`."""

from tritonlab import LabError, weights
from tritonlab.bench.launcher import perf_analyzer_path
from tritonlab.settings import cache_folder
from tritonlab.weights.cache import find_damage
from tritonlab.weights.environments import ARCHIVE, LESSON_PACKAGES, folder_name, pack_environment
from tritonlab.weights.tracks import load_track


def fetch_everything(track_name: str | None, *, check: bool) -> None:
    track = load_track(track_name)
    # Exercises use the cpu track's models on either.
    tracks = [load_track(name) for name in dict.fromkeys(["cpu", track.name])]
    if check:
        wanted = dict.fromkeys(name for each in tracks for name in weights.weights_of_track(each))
        problems = [weights.find_problem(name) for name in wanted]
        if (packed := cache_folder() / folder_name(*LESSON_PACKAGES)).is_dir():
            problems.append(find_damage(packed, [ARCHIVE], thorough=True))
        if any(problems):
            raise LabError(
                f"{'; '.join(filter(None, problems))}. "
                f"Run `fetch --track {track.name}` while there is a network."
            )
        print(f"The {track.name} track's weights are all here.")
        return
    for each in tracks:
        weights.prepare_track(each, thorough=True)
    perf_analyzer_path()  # a classroom's seats may not write to the cache
    print("Lesson 02's packed environment:")
    pack_environment(*LESSON_PACKAGES)
    print(f"The {track.name} track is ready to run with no network.")
