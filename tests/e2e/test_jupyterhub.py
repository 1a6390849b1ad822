"""The exported profiles, through the real KubeSpawner and the real scheduler."""

import pytest
import yaml

from tests.spawner import spawned_pod

pytestmark = pytest.mark.e2e

GROUPS = {
    "train": {"instanceTypes": "p3dn.24xlarge", "maxSize": 2},
    "cheap": {
        "instanceTypes": ["g5.xlarge", "g4dn.xlarge"],
        "capacity": "spot",
        "taints": "team=ml:NoExecute",
    },
    "sliced": {"instanceTypes": "g6.xlarge", "sharing": {"timeSlices": 4}},
}


def test_each_profiles_pod_is_scheduled_and_the_shares_fill_a_node(project):
    with project.running("-s", "dev"):
        with project.editing() as stack:
            stack["gpufleet:cluster"]["zone"] = "us-east-1c"
            stack |= {"gpufleet:groups": GROUPS, "gpufleet:metrics": True}
            stack["gpufleet:nodeAgents"] = ["stacks/agents/fuse-daemonset.yaml"]
        project.up()
        values = project.succeed("export", "jupyterhub")
        project.succeed("explain", "-", stdin=values)
        profiles = {each["slug"]: each for each in yaml.safe_load(values)["singleuser"]["profileList"]}
        assert sorted(profiles) == ["cheap-1", "sliced-1", "train-1", "train-2", "train-4", "train-8"]

        slugs = ["train-8", "train-4", "train-2", "train-1", "train-1", "cheap-1", *["sliced-1"] * 4]
        for number, slug in enumerate(slugs):
            pod = spawned_pod(profiles[slug], {"pod_name_template": f"server-{number}"})
            project.probe.apply(pod | {"apiVersion": "v1", "kind": "Pod"})
            if slug == "train-8":
                # Otherwise the scheduler could spread the smaller pods over both nodes first.
                project.probe.await_node_of("server-0")
        for number, slug in enumerate(slugs):
            node = project.probe.await_node_of(f"server-{number}")
            assert node["metadata"]["labels"]["gpufleet/group"] == slug.rpartition("-")[0]
        assert [len(project.probe.instances(group)) for group in GROUPS] == [2, 1, 1]
