"""The hub that `./lab class up` starts, for containers and for plain processes alike."""

import os

from tritonlab.classroom.room import CERTIFICATE, TLS_KEY, load_room
from tritonlab.material import ROOT

c = get_config()  # type: ignore[name-defined]  # noqa: F821
room = load_room()
settings = room.settings

c.JupyterHub.authenticator_class = "tritonlab.classroom.logins.SeatPasswords"
c.Authenticator.allow_all = True  # all who know a seat's password
c.JupyterHub.template_paths = [str(ROOT / "configs/hub")]
c.JupyterHub.shutdown_on_logout = True  # which also cuts off the learner's other tabs
c.JupyterHub.implicit_spawn_seconds = 1  # a reload brings a stopped seat back
if settings.tls:
    c.JupyterHub.ssl_cert = str(room.folder / CERTIFICATE)
    c.JupyterHub.ssl_key = str(room.folder / TLS_KEY)

# For `status`, `reset` and the rehearsal.
scopes = ["admin:users", "admin:servers", "access:servers", "proxy"]
c.JupyterHub.services = [{"name": "instructor", "api_token": room.token}]
c.JupyterHub.load_roles = [{"name": "instructor", "scopes": scopes, "services": ["instructor"]}]

c.Spawner.cpu_limit = settings.cores
c.Spawner.mem_limit = int(settings.memory_gb * 1e9)
c.Spawner.start_timeout = c.Spawner.http_timeout = 300  # a whole room logs in at once
c.Spawner.poll_interval = 3  # how soon a dead seat, or a process over its memory, is noticed
c.Spawner.environment = {
    "TRITONLAB_TRACK": settings.track,
    "TRITONLAB_QUICK": "1" if settings.quick else "",
    "TRITONLAB_TURN_SECONDS": str(settings.turn_seconds),
    "TRITONLAB_TURN_CALLERS": str(settings.turn_callers),
    "HF_HUB_OFFLINE": "1",  # the weights are here, and the network may not be
}
c.Spawner.env_keep = [
    *("TRITON_URL", "TRITON_GRPC_URL", "TRITONLAB_TURNS", "TRITONLAB_CACHE", "HF_HOME"),
    *("TRITONLAB_LOAD_TIMEOUT", "TRITONLAB_CLASS_PROCESS", "PATH", "LANG", "TMPDIR"),
]

scheme = "https" if settings.tls else "http"
if settings.processes:
    c.JupyterHub.spawner_class = "tritonlab.classroom.spawners.ProcessSeat"
    c.JupyterHub.bind_url = f"{scheme}://{settings.address}:{settings.port}"
    c.JupyterHub.hub_bind_url = f"http://127.0.0.1:{room.api_port}"
    c.ConfigurableHTTPProxy.api_url = f"http://127.0.0.1:{room.api_port + 1}"
else:
    # Inside the hub's container. docker-compose.yml decides what the host publishes.
    # A killed hub leaves this file, and the next would kill whatever has that number now: itself.
    (room.folder / "hub/jupyterhub-proxy.pid").unlink(missing_ok=True)
    c.JupyterHub.spawner_class = "tritonlab.classroom.spawners.ContainerSeat"
    c.JupyterHub.bind_url = f"{scheme}://0.0.0.0:8000"
    c.JupyterHub.hub_bind_url = "http://0.0.0.0:8081"
    c.JupyterHub.hub_connect_url = "http://hub:8081"
    c.DockerSpawner.image = os.environ["SEAT_IMAGE"]
    c.DockerSpawner.pull_policy = "never"
    c.DockerSpawner.network_name = os.environ["SEAT_NETWORK"]
    c.DockerSpawner.prefix = f"tritonlab-seat-{room.id[:6]}"
    c.DockerSpawner.remove = True  # the work is in the seat's folder
