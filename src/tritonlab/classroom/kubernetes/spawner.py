"""How the hub runs a seat as a pod. deploy/classroom/templates/seat.yaml has the rest."""

from pathlib import Path
from typing import Any

from kubespawner import KubeSpawner

from tritonlab.classroom.kubernetes import crowd_seat

SEATS = Path("/seats")  # every seat's folder, in the hub's pod


class PodSeat(KubeSpawner):  # type: ignore[misc]
    cpu_guarantee: float
    mem_guarantee: int

    async def start(self) -> Any:
        # Or else the kubelet would make it, and it would belong to root.
        (SEATS / self.user.name).mkdir(mode=0o700, exist_ok=True)
        self.cpu_guarantee = min(self.cpu_guarantee, self.cpu_limit)
        self.mem_guarantee = min(self.mem_guarantee, self.mem_limit)
        if self.user.name.startswith(crowd_seat.PREFIX):
            self.cmd = ["python", "-m", crowd_seat.__name__]
            self.cpu_guarantee, self.mem_guarantee = 0.001, 30_000_000
        return await super().start()
