"""Serves from two Ray nodes, in a new network, and kills a replica: two_nodes.py ARTIFACT."""

import fcntl
import json
import os
import re
import signal
import socket
import struct
import sys
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import ray
from ray import serve
from ray.cluster_utils import Cluster
from ray.serve.context import _get_global_client

from corbel.serve.ray import build

SET_FLAGS, UP = 0x8914, 1
BODY = {"prompt": "Hi", "temperature": 0, "max_tokens": 30, "ignore_eos": True}


def fetch(path, body=None):
    data = body and json.dumps(body).encode()
    with urllib.request.urlopen(f"http://127.0.0.1:8000{path}", data, timeout=60) as answer:
        return answer.read().decode()


def texts(count):
    def ask(_):
        return json.loads(fetch("/v1/completions", BODY))["choices"][0]["text"]

    with ThreadPoolExecutor(4) as pool:
        return set(pool.map(ask, range(count)))


def replicas():
    (application,) = _get_global_client().get_serve_details()["applications"].values()
    (deployment,) = application["deployments"].values()
    return [each for each in deployment["replicas"] if each["state"] == "RUNNING"]


def working():
    """When each replica that has generated something started."""
    samples = [fetch("/metrics") for _ in range(40)]
    return {
        re.search(r"^process_start_time_seconds (.+)", text, re.MULTILINE)[1]
        for text in samples
        if "corbel_generated_tokens_total 0.0" not in text
    }


fcntl.ioctl(socket.socket(), SET_FLAGS, struct.pack("16sH22x", b"lo", UP))
cluster = Cluster()
for _ in range(2):
    cluster.add_node(num_cpus=1, object_store_memory=100 << 20, include_dashboard=False)
ray.init(cluster.address)
serve.run(build({"artifact": sys.argv[1], "replicas": "2"}))

assert len({each["node_id"] for each in replicas()}) == 2
(expected,) = texts(40)
assert len(working()) == 2
assert fetch("/v1/completions", BODY | {"stream": True}).endswith("data: [DONE]\n\n")

victim = replicas()[0]["pid"]
os.kill(victim, signal.SIGKILL)
deadline = time.monotonic() + 120
while victim in (ids := {each["pid"] for each in replicas()}) or len(ids) < 2:
    assert texts(8) == {expected}
    assert time.monotonic() < deadline, "the replica was not replaced"
assert texts(40) == {expected}
print("two replicas served, and no request failed while one was killed and replaced")
