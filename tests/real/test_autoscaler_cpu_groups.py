"""The real cluster-autoscaler with a CPU group."""

import time

from tests.real.support import MARKS, eventually, kubectl, needs
from tests.sandbox.project import Project

pytestmark = MARKS

# Three of the autoscaler's rounds, and far longer than the group's idleTimeout.
ROUNDS_SECONDS = 35


def test_a_cpu_node_stays_for_the_smallest_pod_and_goes_when_only_daemon_sets_are_left(tmp_path):
    needs("cluster-autoscaler")
    with Project(tmp_path).running("-s", "dev") as project:
        with project.editing() as config:
            config["gpufleet:groups"]["prep"] = {"instanceTypes": "r7i.4xlarge", "idleTimeout": "5s"}
        project.up()
        probe = project.probe
        probe.start_pod("job", {"cpu": "12"})
        eventually("the job to run", lambda: probe.get("pod", "job")["status"]["phase"] == "Running")
        (node,) = probe.instances("prep")

        # This pod only prefers the group, so by default the autoscaler would move it to a system node.
        in_group = {"matchExpressions": [{"key": "gpufleet/group", "operator": "Exists"}]}
        preferred = {
            "preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 100, "preference": in_group}]
        }
        container = {
            "name": "main",
            "image": "example.org/workload:1",
            "resources": {"requests": {"cpu": "10m"}},
        }
        labels = {"app": "small"}
        template = {
            "metadata": {"labels": labels},
            "spec": {"containers": [container], "affinity": {"nodeAffinity": preferred}},
        }
        spec = {"selector": {"matchLabels": labels}, "template": template}
        probe.apply(
            {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "small"}, "spec": spec}
        )

        def places():
            return [pod["spec"].get("nodeName") for pod in probe.get("pods", "-l", "app=small")]

        eventually("the small pod to join the job", lambda: places() == [node])
        probe.delete_pod("job")
        time.sleep(ROUNDS_SECONDS)
        assert (places(), probe.instances("prep")) == ([node], [node])
        kubectl(project, "delete", "deployment/small")
        eventually("the node to go", lambda: not probe.instances("prep"))
