import json
import os
import signal

import psutil
import pytest
import ray
from ray.cluster_utils import Cluster

import midad.ray
from support.images import SENTENCES, render_page, save_image
from support.product import read_rows
from support.python_stages import write_manual_stages


@pytest.fixture
def cluster(monkeypatch, tmp_path_factory):
    # Without this file, Ray asks the clouds' metadata services where it is, even with its statistics off.
    home = tmp_path_factory.mktemp("home")
    (home / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    # These restrict it to the loopback address. This process has read the variable already.
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
    monkeypatch.setattr("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False)
    node = {"num_cpus": 1, "object_store_memory": 100 << 20, "node_ip_address": "127.0.0.1"}
    nodes = Cluster(initialize_head=True, head_node_args={**node, "include_dashboard": False})
    nodes.add_node(**node)
    ray.init(nodes.address, _node_ip_address="127.0.0.1")
    yield
    ray.shutdown()
    nodes.shutdown()


def test_the_manuals_python_stages_run_on_the_workers(tmp_path, towns, cluster):
    plugin = write_manual_stages(tmp_path)
    settings = {"features": "band_ink", "classifier": "Logistic"}
    trained = midad.Pipeline("rema", settings, plugin_paths=plugin).train(towns / "train", tmp_path / "m")
    paths = sorted((towns / "test").rglob("*.png"))
    rows = midad.ray.read(tmp_path / "m", paths, workers=1, plugin_paths=plugin).take_all()
    assert sorted((json.loads(row["json"]) for row in rows), key=lambda row: row["source"]) == trained.run(paths)


def test_two_nodes_give_the_results_of_the_command_line_although_a_worker_is_killed(tmp_path, cluster):
    paths = [
        save_image(tmp_path / f"{i:02}.png", render_page(SENTENCES[i % 7 :], size=24 + i % 9)[0]) for i in range(60)
    ]
    (tmp_path / "07.png").write_bytes(b"broken")
    results = []
    for row in midad.ray.read("latin", paths, workers=2, batch_size=2).iter_rows():
        results.append(json.loads(row["json"]))
        if len(results) == 1:
            workers = [p for p in psutil.Process().children(recursive=True) if "MapWorker" in "".join(p.cmdline())]
            os.kill(workers[0].pid, signal.SIGKILL)
    assert sorted(results, key=lambda row: row["source"]) == read_rows("latin", tmp_path, status=1)
