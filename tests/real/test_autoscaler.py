"""The real cluster-autoscaler, with our flags, RBAC and tags. The tests run in order, on one deployment."""

import time

import pytest

from tests.real.support import MARKS, eventually, kubectl, log_of, needs, record, refused_calls
from tests.sandbox import recorded
from tests.sandbox.project import GPU, Project

pytestmark = MARKS

NAME = "cluster-autoscaler"
SPOT = {"tolerations": [{"key": "gpufleet/capacity", "value": "spot"}]}
# Three of the autoscaler's rounds, and far longer than the groups' idleTimeout.
ROUNDS_SECONDS = 35


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    needs(NAME)
    with Project(tmp_path_factory.mktemp("autoscaler")).running("-f", recorded.CHOICES_STACK) as project:
        project.up()
        # No group fits it. The autoscaler waits until some GPU pod is 30 seconds old, and this is that pod.
        project.probe.start_pod("too-large", {"nvidia.com/gpu": "99"})
        yield project


def scaling_groups(project):
    """By the name of its GPU group, each Auto Scaling group."""
    found = project.sandbox.aws("autoscaling").describe_auto_scaling_groups()["AutoScalingGroups"]
    return {tag["Value"]: each for each in found for tag in each["Tags"] if tag["Key"] == "gpufleet/group"}


def desired(project):
    sizes = {name: group["DesiredCapacity"] for name, group in sorted(scaling_groups(project).items())}
    return {name: size for name, size in sizes.items() if size}


def node_of(project, pod):
    eventually(f"{pod} to run", lambda: project.probe.get("pod", pod)["status"]["phase"] == "Running")
    return project.probe.await_node_of(pod)["metadata"]


def end(project, *pods):
    kubectl(project, "delete", "pod", *pods)
    eventually("every group to be empty", lambda: not desired(project))
    eventually("their nodes to go", lambda: not project.probe.get("nodes", "-l", "gpufleet/group"))


def set_replicas(project, count):
    kubectl(project, "scale", "-n", "kube-system", f"deployment/{NAME}", f"--replicas={count}")
    selected = ("pods", "-n", "kube-system", "-l", f"app.kubernetes.io/name={NAME}")
    eventually("the autoscaler's pods to follow", lambda: len(project.probe.get(*selected)) == count)


def test_its_choices_among_empty_groups_are_the_recorded_ones(project, golden):
    scaling, probe = project.sandbox.aws("autoscaling"), project.probe
    names = [{"AutoScalingGroupName": g["AutoScalingGroupName"]} for g in scaling_groups(project).values()]

    def reset():
        set_replicas(project, 0)
        kubectl(project, "delete", "pods", "-l", "app=case")
        kubectl(project, "delete", "--raw", "/api/v1/namespaces/default/events")
        for name in names:
            scaling.set_desired_capacity(**name, DesiredCapacity=0)

    def observe(case):
        reset()
        pod = recorded.pod_of(case)
        pods = [
            pod | {"metadata": {"name": f"case-{n}", "labels": {"app": "case"}}} for n in range(case["pods"])
        ]
        probe.apply({"apiVersion": "v1", "kind": "List", "items": pods})
        kubectl(project, "wait", "pods", "-l", "app=case", "--for=condition=PodScheduled=false")
        set_replicas(project, 1)
        # It says this only after a round in which it grew no group.
        settled = "--field-selector=reason=NotTriggerScaleUp,involvedObject.name=too-large"
        eventually("the autoscaler to settle", lambda: probe.get("events", settled))
        return {"nodes_started": desired(project)}

    # With no launches, it knows each group only by its tags.
    for name in names:
        scaling.suspend_processes(**name, ScalingProcesses=["Launch"])
    try:
        record(golden, "autoscaler-choices.json", observe)
    finally:
        reset()
        for name in names:
            scaling.resume_processes(**name, ScalingProcesses=["Launch"])
        set_replicas(project, 1)


def test_a_pod_with_a_volume_takes_a_group_from_zero_to_one_and_back(project):
    project.use_a_claim("data")
    project.probe.delete_pod("data")
    project.probe.start_pod(
        "job", GPU, volumes=[{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]
    )
    assert node_of(project, "job")["labels"]["gpufleet/group"] == "sure"
    assert desired(project) == {"sure": 1}
    end(project, "job")
    assert project.probe.instances("sure") == []


def test_each_group_keeps_its_own_idle_timeout(project):
    on_train = {"nodeSelector": {"gpufleet/group": "train"}, "tolerations": [{"key": "team", "value": "ml"}]}
    project.probe.start_pod("patient", GPU, **on_train)
    project.probe.start_pod("brief", GPU)
    node_of(project, "patient"), node_of(project, "brief")
    kubectl(project, "delete", "pod", "patient", "brief")
    eventually("the node with 5 seconds to go", lambda: "sure" not in desired(project))
    time.sleep(ROUNDS_SECONDS)
    assert desired(project) == {"train": 1}
    project.succeed("sleep", "--wait")
    project.succeed("wake")


def test_pods_share_a_gpu_and_are_never_moved_to_free_a_node(project):
    pod = recorded.pod_of(
        {"pod": {"resources": {"limits": GPU}, "nodeSelector": {"gpufleet/group": "sliced"}}}
    )
    template = {"metadata": {"labels": {"app": "slice"}}, "spec": pod["spec"]}
    # The autoscaler would evict a Deployment's pods, were it not for our threshold.
    spec = {"replicas": 5, "selector": {"matchLabels": {"app": "slice"}}, "template": template}
    project.probe.apply(
        {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "slice"}, "spec": spec}
    )

    def placed():
        return {
            p["metadata"]["name"]: p["spec"].get("nodeName")
            for p in project.probe.get("pods", "-l", "app=slice")
        }

    eventually("five pods on nodes", lambda: len(list(filter(None, placed().values()))) == 5)
    assert desired(project) == {"sliced": 2}
    kept = {pod: node for node, pod in {node: pod for pod, node in placed().items()}.items()}
    kubectl(project, "annotate", "pod", *kept, "controller.kubernetes.io/pod-deletion-cost=1")
    kubectl(project, "scale", "deployment/slice", "--replicas=2")
    time.sleep(ROUNDS_SECONDS)
    assert (placed(), desired(project)) == (kept, {"sliced": 2})
    kubectl(project, "scale", "deployment/slice", "--replicas=0")
    eventually("both nodes to go", lambda: not desired(project))


def test_with_no_spot_stock_a_pod_gets_the_on_demand_twin(project):
    project.probe.start_pod("stocked", GPU, **SPOT)
    assert node_of(project, "stocked")["labels"]["gpufleet/group"] == "cheap"
    end(project, "stocked")
    with project.provoking(outOfStock=["spot"]):
        project.probe.start_pod("unstocked", GPU, **SPOT)
        assert node_of(project, "unstocked")["labels"]["gpufleet/group"] == "sure"
        eventually("the spot request to be taken back", lambda: desired(project) == {"sure": 1})
    end(project, "unstocked")


def test_asleep_it_removes_a_finished_node_and_starts_none_until_wake(project):
    probe = project.probe
    probe.start_pod("running", GPU)
    node = node_of(project, "running")["name"]
    project.succeed("sleep")
    probe.start_pod("waiting", GPU)
    time.sleep(ROUNDS_SECONDS)
    assert probe.instances("sure") == [node]
    probe.delete_pod("running")
    eventually("the node to go", lambda: not probe.instances("sure"))
    time.sleep(ROUNDS_SECONDS)
    assert not any(group["Instances"] for group in scaling_groups(project).values())
    project.succeed("wake")
    node_of(project, "waiting")
    assert desired(project) == {"sure": 1}
    end(project, "waiting")


def test_its_rbac_refused_it_nothing(project):
    assert "Setting asg" in log_of(project, NAME)
    assert refused_calls(project, NAME) == []


def test_its_iam_policy_allows_every_call_that_it_made(project):
    eks, iam = project.sandbox.aws("eks"), project.sandbox.aws("iam")
    listed = eks.list_pod_identity_associations(clusterName="lab")["associations"]
    (ours,) = (each["associationId"] for each in listed if each["serviceAccount"] == NAME)
    role = eks.describe_pod_identity_association(clusterName="lab", associationId=ours)["association"][
        "roleArn"
    ]
    policy = iam.get_role_policy(RoleName=role.rpartition("/")[2], PolicyName="autoscaler")["PolicyDocument"]
    read, resize = policy["Statement"]
    listed = (project.sandbox.folder / "pod-calls.log").read_text()
    # The emulator does not name EKS's actions. The autoscaler's EKS client has only this one.
    made = set(listed.replace("eks:*", "eks:DescribeNodegroup").split())
    assert set(resize["Action"]) <= made <= {*read["Action"], *resize["Action"]}
    for group in scaling_groups(project).values():
        tags = {f"aws:ResourceTag/{tag['Key']}": tag["Value"] for tag in group["Tags"]}
        assert resize["Condition"]["StringEquals"].items() <= tags.items()
