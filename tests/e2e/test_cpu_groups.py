"""A CPU group beside Kubeflow, with the real scheduler."""

import json

import pytest

from gpufleet.sandbox.processes import wait_for

pytestmark = pytest.mark.e2e


def test_a_12_cpu_pod_takes_the_group_from_0_to_1_and_back(project, kubeflow_source):
    with project.running("-s", "p3"):
        with project.editing() as config:
            config["gpufleet:groups"]["prep"] = {"instanceTypes": "r7i.4xlarge", "idleTimeout": "5s"}
        project.up()
        probe = project.probe
        assert probe.instances("prep") == []

        probe.start_pod("job", {"cpu": "12"})
        node = probe.await_node_of("job")
        assert probe.instances("prep") == [node["metadata"]["name"]]
        assert "nvidia.com/gpu" not in node["status"]["allocatable"]
        assert not [name for name in probe.running_on(node) if "nvidia" in name]
        project.pulumi("preview", "--expect-no-changes")
        assert "default/job\n" in project.succeed("status")

        # The new node is by far the emptiest, so the scheduler would put every restarted pod there.
        workloads = [each for kind in ("deployments", "statefulsets") for each in probe.get(kind, "-A")]
        for namespace in {each["metadata"]["namespace"] for each in workloads}:
            project.sandbox.run("kubectl", "delete", "pods", "--all", "--wait=false", "-n", namespace)

        def replaced():
            pods = [pod for pod in probe.get("pods", "-A") if "deletionTimestamp" not in pod["metadata"]]
            movable = [
                p for p in pods if p["metadata"].get("ownerReferences", [{}])[0].get("kind") != "DaemonSet"
            ]
            is_whole = len(movable) > len(workloads) and all(pod["spec"].get("nodeName") for pod in movable)
            return movable if is_whole else []

        wait_for("the pods to be scheduled again", replaced, seconds=300)
        beside = [
            p["metadata"]["name"] for p in replaced() if p["spec"]["nodeName"] == node["metadata"]["name"]
        ]
        assert beside == ["job"]

        probe.delete_pod("job")
        wait_for("the group to return to zero", lambda: not probe.instances("prep"), seconds=300)
        with project.provoking(logs={"hello": "Hello from Docker!"}):
            verified = json.loads(project.succeed("verify", "--group", "prep", "--yes", "--json"))
        assert (verified["passed"], verified["kernelRan"]) == (True, False)
