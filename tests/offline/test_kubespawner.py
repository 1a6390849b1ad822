"""A profile's pod, against the one that the real KubeSpawner makes."""

import json

import pytest

from gpufleet.fleet.pod import PodSpec
from gpufleet.offline.workloads.profiles import from_list
from tests.spawner import spawned_pod

BASE = {
    "mem_guarantee": "1G",
    "cpu_limit": 2,
    "node_selector": {"team": "ml", "old": "yes"},
    "tolerations": [{"key": "common", "operator": "Exists"}],
    "extra_resource_limits": {"ephemeral-storage": "1Gi"},
}
TERM = {"matchExpressions": [{"key": "gpufleet/group", "operator": "In", "values": ["a"]}]}
HELPER = {"name": "helper", "image": "a", "resources": {"limits": {"cpu": "3"}}}


@pytest.mark.parametrize(
    "override",
    [
        {},
        {"mem_limit": "54G", "mem_guarantee": "1.5M", "cpu_guarantee": 0.22815625},
        {"mem_guarantee": None, "mem_limit": 1951419879, "cpu_limit": 0},
        {"extra_resource_limits": {"nvidia.com/gpu": "1"}, "extra_resource_guarantees": {"cpu": "1"}},
        {"node_selector": {"old": None, "new": "1"}, "node_affinity_required": [TERM]},
        {"tolerations": [{"key": "own", "effect": "NoExecute", "toleration_seconds": 5}]},
        {"tolerations": {"b": {"key": "second"}, "a": {"key": "first"}}},
        {"extra_containers": [HELPER], "init_containers": [HELPER | {"name": "first"}]},
        {"extra_pod_config": {"node_selector": {"only": "this"}}},
    ],
    ids=json.dumps,
)
def test_a_profile_makes_the_same_pod(override):
    profile = {"display_name": "One", "kubespawner_override": override}
    (workload,) = from_list([profile], BASE)
    ours = PodSpec.model_validate(workload.roles[0].spec)

    theirs = PodSpec.model_validate(spawned_pod(profile, BASE)["spec"])
    for field in ("requests", "node_selector", "tolerations", "terms"):
        assert getattr(ours, field) == getattr(theirs, field)
    assert ours.containers[0].resources == theirs.containers[0].resources
