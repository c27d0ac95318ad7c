"""The settings that keep Ray and MLflow on this machine. test_installed.py traces a whole demo."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import psutil
import yaml

TELEMETRY_OFF = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "disabled:",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "HF_HUB_DISABLE_TELEMETRY": "1",
}

# Runs `caue train` up to the call that would start Ray, and prints what Ray would have found there.
BEFORE_RAY_STARTS = """
import json, os, sys

def stop_at_init(frame, event, argument):
    if event == "call" and frame.f_code.co_name == "init" and frame.f_globals["__name__"] == "ray._private.worker":
        from ray._private.services import get_node_ip_address
        home = os.path.expanduser("~/ray_bootstrap_config.yaml")
        found = {"env": dict(os.environ), "config": open(home).read(), "address": get_node_ip_address()}
        found["spill"] = frame.f_locals["kwargs"]["object_spilling_directory"]
        print(json.dumps(found), file=sys.__stdout__, flush=True)
        os._exit(0)

from caue_ehr.cli.main import main
sys.settrace(stop_at_init)
main(sys.argv[1:])
"""

# Stands in for `ray`, and prints what `ray start` would have found.
FAKE_RAY = f"""#!{sys.executable}
import json, os, sys
if sys.argv[1] == "start":
    config = open(os.path.expanduser("~/ray_bootstrap_config.yaml")).read()
    print(json.dumps({{"env": dict(os.environ), "config": config, "options": sys.argv[2:]}}))
"""


def found_by(command, home, path=""):
    (home / ".aws").mkdir()
    (home / ".aws" / "config").write_text("[default]")
    env = {"TMPDIR": str(home), "PATH": f"{path}{os.environ['PATH']}", "HOME": str(home), "RAY_TMPDIR": str(home)}
    done = subprocess.run(list(map(str, command)), env=env, cwd=home, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-4000:]
    return json.loads(done.stdout)


def assert_private_head(found, home):
    assert found["env"].items() >= TELEMETRY_OFF.items()
    assert found["env"]["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] == "0"
    assert found["config"].strip() == "{}"
    assert found["env"]["HF_HOME"] == f"{home}/.cache/huggingface"
    assert Path(found["env"]["HOME"], ".aws", "config").read_text() == "[default]"
    assert not (home / "ray_bootstrap_config.yaml").exists()


def test_the_command_applies_each_setting_before_ray_starts(demo_corpus, tmp_path):
    found = found_by([sys.executable, "-c", BEFORE_RAY_STARTS, "train", "--corpus", demo_corpus], tmp_path)
    assert_private_head(found, tmp_path)
    assert found["address"] == "127.0.0.1"
    assert Path(found["spill"]).parent == tmp_path and Path(found["spill"]).stat().st_mode & 0o777 == 0o700


def test_the_head_script_applies_each_setting_before_ray_starts(root, tmp_path):
    (tmp_path / "ray").write_text(FAKE_RAY)
    (tmp_path / "ray").chmod(0o755)
    found = found_by([root / "deploy/ray-head.sh"], tmp_path, path=f"{tmp_path}:")
    assert_private_head(found, tmp_path)
    assert "--dashboard-host 127.0.0.1" in " ".join(found["options"])


def test_the_image_of_every_container_applies_each_setting(root):
    dockerfile = (root / "deploy/Dockerfile").read_text()
    assert dict(re.findall(r"(\w+)=(\S*)", dockerfile.partition("\nENV ")[2])).items() >= TELEMETRY_OFF.items()
    assert "echo '{}' > /home/caue/ray_bootstrap_config.yaml" in dockerfile
    compose = yaml.safe_load((root / "deploy/compose.yaml").read_text())
    assert compose["networks"]["cluster"]["internal"]
    (builder,) = (service for service in compose["services"].values() if "build" in service)
    assert builder["build"]["dockerfile"] == "deploy/Dockerfile"
    for service in compose["services"].values():
        assert (service["image"], service["pull_policy"]) == (builder["image"], "never")
        assert all(port.startswith("127.0.0.1:") for port in service.get("ports", []))


def test_the_heads_services_listen_on_loopback_only(head):
    listening = [
        connection.laddr.ip
        for process in head.process.descendants()
        for connection in _connections(process)
        if connection.status == "LISTEN"
    ]
    assert len(listening) > 3
    assert {address.removeprefix("::ffff:") for address in listening} <= {"127.0.0.1", "::1"}


def _connections(process):
    try:
        return process.net_connections()
    except psutil.NoSuchProcess:
        return []
