"""The hub that `./lab class up` starts, as a process, a container or a pod."""

from tritonlab.classroom.room import CERTIFICATE, TLS_KEY, load_room
from tritonlab.classroom.runners import runner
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
    "TRITON_TURNS_URL",
]

runner(room).configure_hub(room, c)  # how a seat starts, and where the hub listens
