"""Whether this host's GPU and memory will do for a class."""

from collections.abc import Iterator

from tritonlab.classroom.findings import FAIL, OK, SIZES, WARN, Finding
from tritonlab.classroom.gpus import Gpu
from tritonlab.classroom.room import Room


def check_gpus(gpus: list[Gpu], image: str, track: str) -> Iterator[Finding]:
    if not gpus:
        advice = "Repair the driver, or see docs/instructor.md for a day without a GPU."
        yield Finding(FAIL, "GPU", f"nvidia-smi reports none. {advice}")
        return
    driver, needs = gpus[0].driver, SIZES["images"].get(image)
    both = f"driver {driver}, image {image}"
    if not needs:
        yield Finding(WARN, "driver", f"{both}: compare them in NVIDIA's release notes")
    elif driver < needs["least_driver"]:
        advice = "Update it, or choose another TRITON_TAG: see docs/compose.md."
        yield Finding(FAIL, "driver", f"{both}, which needs {needs['least_driver']}. {advice}")
    elif driver < needs["built_with"]:
        detail = f"{both}, which was built with {needs['built_with']}. Trust the requests below."
        yield Finding(WARN, "driver", detail)
    else:
        yield Finding(OK, "driver", both)

    gpu, wanted = gpus[0], SIZES["gpu_gb"][track]  # the stack takes the first GPU
    detail = f"{gpu.name} has {gpu.memory_gb:.0f} GB; any number of seats need about {wanted} GB"
    if gpu.capability < SIZES["least_compute_capability"]:
        detail = f"{gpu.name} is too old for these images. Use a T4 or anything later."
        yield Finding(FAIL, "GPU", detail)
    elif gpu.memory_gb < wanted:
        yield Finding(WARN, "GPU", f"{detail}. If models fail, use --track cpu: they are smaller.")
    else:
        yield Finding(OK, "GPU", detail)


def check_memory(host_gb: float, room: Room) -> Finding:
    stack = SIZES["stack_gb"][room.settings.track] if room.starts_triton else 1
    seats, seat_gb, least_gb = len(room.seats), SIZES["seat_gb"], SIZES["least_seat_gb"]
    wanted = stack + seats * seat_gb
    detail = f"{host_gb:.0f} GB; {seats} seat(s) and the stack need about {wanted:.0f} GB"
    if host_gb < wanted:
        fit = max(0, int((host_gb - stack) / seat_gb))
        detail += f". Only {fit} can work at once: make pairs"
        if host_gb < stack + seats * least_gb:
            return Finding(FAIL, "memory", f"{detail}.")
        return Finding(WARN, "memory", f"{detail}, or leave out lessons 08 to 12, 15, 16 and 19.")
    if room.settings.memory_gb < seat_gb:
        return Finding(WARN, "memory", f"a seat may need {seat_gb} GB. Raise --memory.")
    return Finding(OK, "memory", detail)
