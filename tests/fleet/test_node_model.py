"""The node model, and that what is derived from it agrees."""

import re
from ipaddress import IPv4Network
from itertools import combinations

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from moto.ec2.models.instance_types import INSTANCE_TYPES

from gpufleet.addons.autoscaler import Autoscaler
from gpufleet.addons.device_plugin import DevicePlugins
from gpufleet.base.labels import HOSTNAME
from gpufleet.fleet import network
from gpufleet.fleet.accelerators.nvidia.driver import Driver
from gpufleet.fleet.accelerators.nvidia.gpus import GPUS, gpu_of
from gpufleet.fleet.boot.user_data import ClusterDetails, user_data
from gpufleet.fleet.catalogue.instances import CATALOGUE
from gpufleet.fleet.labels import UNFORESEEN
from gpufleet.fleet.tags import group_tags
from gpufleet.sandbox.standins.fitting import amounts
from gpufleet.sandbox.standins.registration import node_config, node_of
from gpufleet.sandbox.standins.scale_up import imagined_node, tagged
from tests.support import config, fleet_of, shipped_fleet

GPU_TYPES = [name for name, kind in CATALOGUE.items() if kind.gpus]


def test_the_p3_sizes_are_as_aws_documented_them():
    sizes = {
        name: (t.vcpus, t.memory_mib // 1024, t.gpus)
        for name, t in CATALOGUE.items()
        if name.startswith("p3")
    }
    assert sizes == {
        "p3.2xlarge": (8, 61, 1),
        "p3.8xlarge": (32, 244, 4),
        "p3.16xlarge": (64, 488, 8),
        "p3dn.24xlarge": (96, 768, 8),
    }


def test_every_gpu_in_the_catalogue_has_driver_rules():
    assert {CATALOGUE[name].gpu_name for name in GPU_TYPES} == set(GPUS)


def test_a_p3_2xlarge_reserves_what_nodeadm_would():
    (node,) = shipped_fleet("p3").nodes
    assert (node.max_pods, node.allocatable.cpu_milli, node.reserved.memory_mib) == (58, 7910, 893)


@pytest.mark.parametrize("name", [name for name in GPU_TYPES if name in INSTANCE_TYPES])
def test_the_autoscaler_is_promised_no_more_than_kubelet_registers(name):
    """Both sides are read by the sandbox's stand-ins, from the rendered text and EC2's own description."""
    group = {"instanceTypes": name, "labels": {"team": "ml"}, "taints": ["a=b:NoExecute", "c:NoSchedule"]}
    fleet = fleet_of(config(group))
    kubelet = node_config(user_data(fleet.nodes[0], ClusterDetails("lab")))["kubelet"]
    real = node_of("i-1", "us-east-1a", INSTANCE_TYPES[name], 200, kubelet)
    imagined = imagined_node(group_tags(fleet, fleet.nodes[0]), INSTANCE_TYPES[name], "us-east-1a")
    labels = real["metadata"]["labels"]
    assert labels.keys() == fleet.nodes[0].labels_in("us-east-1a", fleet.nodes[0].types[0]).keys()
    assert imagined.labels == {k: v for k, v in labels.items() if k not in (HOSTNAME, *UNFORESEEN)}
    assert sorted(imagined.taints, key=str) == sorted(real["spec"]["taints"], key=str)
    for resource, amount in amounts(real["status"]["allocatable"]).items():
        assert amount * 9 / 10 < imagined.free[resource] <= amount, resource
    assert imagined.free["nvidia.com/gpu"] == max(1, INSTANCE_TYPES[name]["GpuInfo"]["Gpus"][0]["Count"])


def test_a_mixed_group_promises_the_least_of_its_types():
    def model(types):
        return fleet_of(config({"instanceTypes": types})).nodes[0]

    mixed = model(["p3.2xlarge", "g5.2xlarge"])
    assert mixed.allocatable == model("g5.2xlarge").allocatable
    assert mixed.labels["k8s.amazonaws.com/accelerator"] == "mixed"
    assert Driver.of(mixed.types, mixed.config).newest == 580


def test_instance_specs_describe_a_new_type_and_correct_a_known_one():
    new = {"vcpus": 4, "memoryMiB": 16384, "maxPods": 20, "gpus": 1, "gpuName": "X1", "gpuMemoryMiB": 1024}
    specs = {"g9.xlarge": new, "g6.xlarge": {"hourly": 0.5}}
    (node,) = fleet_of(config({"instanceTypes": list(specs)}, instanceSpecs=specs)).nodes
    assert (node.max_pods, gpu_of(node.types[0]).accelerator, node.types[1].hourly) == (20, "nvidia-x1", 0.5)


@given(st.lists(st.sampled_from("abcdef"), min_size=1, unique=True), st.integers(0, 20), st.integers(6, 20))
def test_zones_share_a_groups_sizes_whatever_their_order(letters, low, more):
    def shares(order):
        group = {"zones": [f"us-east-1{letter}" for letter in order], "minSize": low, "maxSize": low + more}
        return fleet_of(config(group)).nodes[0].shares

    found = shares(letters)
    assert found == shares(reversed(letters))
    assert (sum(s.min_size for s in found), sum(s.max_size for s in found)) == (low, low + more)
    assert all(share.min_size <= share.max_size for share in found)


@pytest.mark.parametrize("cidr", ["10.0.0.0/16", "172.31.16.0/20"])
def test_subnets_are_apart_and_of_a_size_that_aws_takes(cidr):
    nodes = [network.node_subnet(cidr, f"us-east-1{letter}") for letter in "abcdefg"]
    subnets = list(
        map(IPv4Network, [*nodes, *network.control_plane_subnets(cidr), *network.public_subnets(cidr)])
    )
    assert not any(a.overlaps(b) for a, b in combinations(subnets, 2))
    assert all(subnet.subnet_of(IPv4Network(cidr)) and subnet.prefixlen <= 28 for subnet in subnets)


def pod_template(**group):
    return Autoscaler().objects(fleet_of(config(group)))[-1]["spec"]["template"]


def test_the_autoscaler_restarts_for_a_new_shape_and_not_for_a_new_size():
    assert pod_template(maxSize=5) == pod_template()
    assert pod_template(labels={"a": "b"}) != pod_template()
    assert pod_template(instanceTypes="g6.2xlarge") != pod_template()


def test_the_autoscaler_waits_as_long_as_the_hooks_may_take():
    template = pod_template(hooks=[{"name": "slow", "run": "true", "timeout": "1h"}])
    assert "--max-node-provision-time=4800s" in template["spec"]["containers"][0]["args"]


def test_system_nodes_are_tried_first_and_then_the_cheapest_gpu():
    (expander,) = (o for o in Autoscaler().objects(shipped_fleet("prod")) if o["kind"] == "ConfigMap")
    tiers = yaml.safe_load(expander["data"]["priorities"])

    def priority(name):
        return max(rank for rank, patterns in tiers.items() if any(re.search(p, name) for p in patterns))

    names = ["eks-system-2026-ab12", "lab-prod.notebooks.us-east-1c", "lab-prod.train.us-east-1c", "other"]
    assert list(map(priority, names)) == [4, 3, 2, 1]


def test_no_taint_locks_out_the_device_plugin():
    (daemon_set,) = DevicePlugins().objects(fleet_of(config()))
    assert daemon_set["spec"]["template"]["spec"]["tolerations"] == [{"operator": "Exists"}]


def test_a_node_goes_only_when_none_of_its_gpus_is_requested():
    fleet = fleet_of(config({"instanceTypes": "p5.48xlarge"}))
    options = tagged(group_tags(fleet, fleet.nodes[0]), "autoscaling-options")
    assert 0 < float(options["scaledowngpuutilizationthreshold"]) < 1 / fleet.nodes[0].gpus
