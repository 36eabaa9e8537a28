"""`tritonlab fetch`."""

from tritonlab import LabError, weights
from tritonlab.bench.environments import GENAI_PERF, MODEL_ANALYZER
from tritonlab.bench.launcher import perf_analyzer_path
from tritonlab.cli import foreground
from tritonlab.settings import cache_folder
from tritonlab.weights.cache import find_damage
from tritonlab.weights.environments import ARCHIVE, LESSON_PACKAGES, folder_name, pack_environment
from tritonlab.weights.tracks import load_track


def fetch_everything(track_name: str | None, *, check: bool) -> None:
    track = load_track(track_name)
    tracks = [load_track("cpu"), track]  # exercises use the cpu track's models on either
    wanted = dict.fromkeys(name for each in tracks for name in weights.weights_of_track(each))
    if check:
        problems = [weights.find_problem(name) for name in wanted]
        if (packed := cache_folder() / folder_name(*LESSON_PACKAGES)).is_dir():
            problems.append(find_damage(packed, [ARCHIVE], thorough=True))
        if any(problems):
            advice = f"Run `./lab fetch --track {track.name}` while there is a network."
            raise LabError(".\n  ".join([*filter(None, problems), advice]))
        print(f"The {track.name} track's weights are all here.")
        return
    foreground.stop_on_signals()  # so that it tidies up
    for name in wanted:
        weights.prepare(name, thorough=True)
    perf_analyzer_path()  # a classroom's seats may not write to the cache
    MODEL_ANALYZER.command()
    GENAI_PERF.command()
    print("Lesson 02's packed environment:")
    pack_environment(*LESSON_PACKAGES)
    print(f"The {track.name} track is ready to run with no network.")
