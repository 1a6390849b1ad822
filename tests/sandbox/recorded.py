"""Decisions recorded from the real cluster-autoscaler, and the stand-in's on the same cases."""

import json

from gpufleet.sandbox.standins.scale_up import TEMPLATE, Candidate, choose, imagined_node
from tests.support import ROOT

CASES = json.loads((ROOT / "tests/data/autoscaler-decisions.json").read_text())["cases"]


def pod_of(case):
    spec = {key: value for key, value in case["pod"].items() if key != "resources"}
    container = {"name": "main", "image": "example.org/workload:1", "resources": case["pod"]["resources"]}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": "case"},
        "spec": {"containers": [container], **spec},
    }


def nodes_started(case, spec, instance_type):
    """`spec` is the pod's as the API server admitted it."""
    tags = {TEMPLATE + key: value for key, value in case["template_tags"].items()}
    group = Candidate("group", imagined_node(tags, instance_type, "us-east-1a"), headroom=4)
    return (choose([spec] * case["pods"], [group], {}) or ("", 0))[1]
