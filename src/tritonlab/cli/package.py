"""`tritonlab package`."""

import shlex
from pathlib import Path

from tritonlab import LabError
from tritonlab.shipping.package import package_bucket, package_folder
from tritonlab.weights.tracks import load_track


def write_package(
    repository: str,
    out: Path,
    models: list[str],
    config_name: str | None,
    input_data: Path | None,
    s3: str | None,
    track: str | None,
) -> None:
    if repository.startswith("s3://"):
        if models or input_data or s3:
            raise LabError(
                "--model, --input-data and --s3 need the models' files. Name a folder that has a "
                "copy of them as REPOSITORY, and their address with --s3."
            )
        image = package_bucket(repository, out, config_name)
        print(
            "Skipped: the doctor, the packages and the weights, since nothing is read from S3. "
            "List the packages in requirements.txt, or package a local copy with --s3."
        )
    else:
        source = Path(repository).expanduser()
        image = package_folder(source, out, models, config_name, input_data, s3, load_track(track))
    if unsampled := [model for model in image.models if model not in image.sampled]:
        print(
            f"The health check has no sample for {', '.join(unsampled)}. A made-up request finds a "
            "model that has died or hangs. To find one that only gives errors, add --input-data."
        )
    print(f"Wrote {out}. Next:")
    if s3:
        print(" ", shlex.join(["aws", "s3", "sync", str(out / "models"), s3]))
    print(" ", shlex.join(["docker", "build", "--tag", image.tag, str(out)]))
    options = ["--shm-size", "1g", "--publish", "127.0.0.1:8000:8000"]
    options += ["--gpus", "1"] * image.needs_gpu
    for variable in ("ACCESS_KEY_ID", "SECRET_ACCESS_KEY", "DEFAULT_REGION") if image.s3 else ():
        options += ["--env", f"AWS_{variable}"]
    print(" ", shlex.join(["docker", "run", "--rm", *options, image.tag]))
