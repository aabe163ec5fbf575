"""Runs a batch on a local Ray cluster and kills a node in the middle. Start it only in `netns`.

    on_cluster.py PROJECT OTHER_PROJECT

Two nodes use the batch's project, and a third has the other. It prints what the batch said.
"""

import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import psutil
from ray.cluster_utils import Cluster

from tests.batch.rows import command


def lean_workers(node):
    [raylet] = node.all_processes["raylet"]
    try:
        children = psutil.Process(raylet.process.pid).children(recursive=True)
        return sum(child.name() == "worker" for child in children)
    except psutil.NoSuchProcess:
        return 0


def main(root, other):
    assert [name for _, name in socket.if_nameindex()] == ["lo"]
    assert os.environ["RAY_USAGE_STATS_ENABLED"] == "0"
    small = {"object_store_memory": 80 << 20, "node_ip_address": "127.0.0.1"}
    bare = {"include_dashboard": False, "include_log_monitor": False, "no_monitor": True}
    cluster = Cluster()
    try:
        cluster.add_node(num_cpus=1, **bare, **small)
        doomed = cluster.add_node(num_cpus=1, **small)
        os.environ["LEAN_MCP_PROJECT"] = str(other)
        cluster.add_node(num_cpus=1, **small)
        del os.environ["LEAN_MCP_PROJECT"]
        how = command(root, "--ray", cluster.address)
        with subprocess.Popen(**how, stderr=subprocess.PIPE, text=True) as batch:
            try:
                for line in batch.stderr:
                    print(line, end="")
                    if "refused" in line:
                        break
                # A second worker starts only for a row, and no chunk ends before the gate opens.
                while batch.poll() is None and lean_workers(doomed) < 2:
                    time.sleep(0.1)
                cluster.remove_node(doomed, allow_graceful=False)
                (root / "gate").touch()
                print(batch.communicate(timeout=200)[1])
            finally:
                batch.kill()
        return batch.returncode
    finally:
        cluster.shutdown()


if __name__ == "__main__":
    sys.exit(main(*map(Path, sys.argv[1:])))
