"""A class's settings for a cluster, and what the charts make of them. No cluster is asked."""

import contextlib
import json
import os
import shutil
from dataclasses import replace
from pathlib import Path

import jsonschema
import pytest
import yaml
from helpers import ROOT, tritonlab_here
from hypothesis import given
from hypothesis import strategies as st

from tritonlab import LabError
from tritonlab.classroom import opening
from tritonlab.classroom.kubernetes import charts
from tritonlab.classroom.room import Room, Settings, load_room, recall_cluster

SETTINGS = Settings(kubernetes=True, context="ours", image="course:1", triton_image="triton:1")
IMAGES = "--image=course:1 --triton-image=triton:1"
Z2JH_VALUES = yaml.safe_load((ROOT / "deploy/classroom/zero-to-jupyterhub.yaml").read_text())
needs_helm = pytest.mark.skipif(not shutil.which("helm"), reason="needs helm")


@pytest.fixture
def room(tmp_path, monkeypatch):
    """Its kubectl knows one context, and fails the test if it is asked anything else."""
    (tmp_path / "kubectl").write_text('#!/bin/sh\n[ "$1" = config ] && echo ours')
    (tmp_path / "kubectl").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    monkeypatch.setenv("KUBECONFIG", os.devnull)
    monkeypatch.setenv("TRITONLAB_CLASS", str(tmp_path / "class"))
    return Room(tmp_path / "class", replace(SETTINGS))


def test_stored_formats_still_open(tmp_path):
    shutil.copy(ROOT / "tests/stored/class-format-2.json", tmp_path / "class.json")
    shutil.copy(ROOT / "tests/stored/cluster-format-1.json", tmp_path / "cluster.json")
    room, recalled = load_room(tmp_path), recall_cluster(tmp_path)
    assert room.settings == replace(SETTINGS, values={"files": {"storageClass": "nfs"}})
    assert (recalled.id, recalled.settings.context) == (room.id, "ours")


def test_a_class_on_one_host_stays_readable_by_the_image_of_an_earlier_release(tmp_path):
    Room(tmp_path).save()
    assert json.loads((tmp_path / "class.json").read_text())["format"] == 1


def test_a_class_made_anew_after_damage_keeps_its_claim_to_the_volume(room):
    room.settings.namespace = "chosen"
    room.save()
    (room.folder / "class.json").unlink()
    needed = {"context": "ours", "image": "course:1", "triton_image": "triton:1"}
    anew = opening.plan_room(room.folder, 3, [], None, kubernetes=True, **needed)
    assert (anew.id, anew.settings.namespace) == (room.id, "chosen")


def test_a_thousand_seats_are_the_limit(room):
    room.add_seats(1000)
    with pytest.raises(LabError, match="at most 1000 seats"):
        room.add_seats(1001)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--replicas=3", "--replicas is for a class on a cluster"),
        ("--kubernetes --processes", "Choose one of"),
        ("--kubernetes --context=ours --dry-run", "--image and --triton-image"),
        (f"--kubernetes {IMAGES}", "Name the cluster with --context"),
        (f"--kubernetes {IMAGES} --context=our", "Did you mean 'ours'?"),
        (f"--kubernetes {IMAGES} --context=ours --namespace=A_b", "cannot be a namespace"),
        (f"--kubernetes {IMAGES} --context=ours --values=none.yaml", "Cannot read none.yaml"),
    ],
)
def test_a_wrong_call_names_its_cause_and_stores_nothing(room, options, cause):
    done = tritonlab_here("class", "up", "--seats=3", *options.split())
    assert (done.returncode, cause in done.stderr, room.folder.exists()) == (1, True, False)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_values_are_read_as_people_save_them(tmp_path, encoding):
    (tmp_path / "values").write_text("# é\r\n\r\nfiles:\r\n  size: 1Ti\r\n", encoding, newline="")
    assert charts.read_values(tmp_path / "values") == {"files": {"size": "1Ti"}}


@pytest.mark.parametrize(
    "text",
    ["a: [", "- a", "a: &b 1\nc: *b", "a: " + "[" * 5000, "class: {}", "triton: 3", "a: .nan"],
)
def test_other_values_are_refused(tmp_path, text):
    (tmp_path / "values").write_text(text)
    with pytest.raises(LabError, match="values"):
        charts.read_values(tmp_path / "values")


@given(st.text("ab1:-[]{},&*!?|>'\"\n\t #", max_size=20))
def test_any_values_are_refused_or_come_back_from_json(tmp_path_factory, text):
    (file := tmp_path_factory.getbasetemp() / "values.yaml").write_text(text)
    with contextlib.suppress(LabError):
        values = charts.read_values(file)
        assert json.loads(json.dumps(values)) == values


@needs_helm
def test_a_misspelt_value_is_refused_by_name(room):
    for values, release in [({"filez": 1}, "class"), ({"triton": {"filez": 1}}, "class-triton")]:
        room.settings.values = values
        with pytest.raises(LabError, match="filez"):
            charts.render(room, release)


@needs_helm
def test_each_replica_gets_a_gpu_and_no_request_from_a_probe(room):
    room.settings.replicas, room.settings.config_name = 5, "fast"
    room.settings.values = {"imagePullSecrets": [{"name": "ours"}]}
    spec = charts.render(room, charts.TRITON)["Deployment/class-triton"]["spec"]
    pod = spec["template"]["spec"]
    (triton,) = pod["containers"]
    assert (spec["replicas"], triton["resources"]["limits"]["nvidia.com/gpu"]) == (5, 1)
    assert "--model-config-name=fast" in triton["args"]
    assert "exec" not in triton["readinessProbe"] | triton["livenessProbe"]
    assert pod["imagePullSecrets"] == [{"name": "ours"}]


@needs_helm
def test_only_a_public_address_gets_a_load_balancer(room):
    def kinds():
        objects = charts.render(room, charts.CLASSROOM).items()
        return {
            name for name, each in objects if each.get("spec", {}).get("type") == "LoadBalancer"
        }

    assert kinds() == set()
    room.settings.address = "0.0.0.0"
    assert kinds() == {"Service/class"}


@needs_helm
def test_the_values_for_zero_to_jupyterhub_name_what_our_charts_make(room):
    made = charts.render(room, charts.CLASSROOM) | charts.render(room, charts.TRITON)
    seat = Z2JH_VALUES["singleuser"]
    assert f"PersistentVolumeClaim/{seat['storage']['static']['pvcName']}" in made
    for variable in ("TRITON_URL", "TRITON_TURNS_URL"):
        host, port = seat["extraEnv"][variable].split(":")
        service = made[f"Service/{host}"]["spec"]
        assert int(port) in [each["port"] for each in service["ports"]]
        allowed = [rule["to"][0]["podSelector"] for rule in seat["networkPolicy"]["egress"]]
        assert any(each["matchLabels"].items() <= service["selector"].items() for each in allowed)


def test_the_values_for_zero_to_jupyterhub_meet_its_schema():
    if not (chart := os.environ.get("TRITONLAB_Z2JH_CHART")):
        pytest.skip("needs TRITONLAB_Z2JH_CHART, a folder with that chart: see CONTRIBUTING.md")

    def merged(base, ours):
        if isinstance(base, dict) and isinstance(ours, dict):
            return base | {name: merged(base.get(name), value) for name, value in ours.items()}
        return ours

    schema = yaml.safe_load(min(Path(chart).glob("values.schema.*")).read_text())
    defaults = yaml.safe_load(Path(chart, "values.yaml").read_text())
    jsonschema.validate(merged(defaults, Z2JH_VALUES), schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(merged(defaults, {"singleuser": {"storag": {}}}), schema)
