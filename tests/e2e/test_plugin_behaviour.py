"""What the Kubernetes plugin does after an accident, and what gpufleet makes of it. The tests run in order.

`make official` runs these with the official plugin, which is how the adapter is held to the same behaviour.
"""

import json
import shutil

import pytest

from gpufleet.sandbox import programs
from gpufleet.sandbox.environment import ACCOUNT
from gpufleet.sandbox.processes import wait_for
from tests.sandbox.project import GPU, Project

pytestmark = [pytest.mark.e2e, pytest.mark.official]

UP = ("up", "--yes", "--skip-preview")
VIEWER = f"arn:aws:iam::{ACCOUNT}:role/viewer"
READER = "arn:aws:iam::aws:policy/AmazonS3ReadOnlyAccess"
# The official plugin that Go modules provide is older than `enablePatchForce`, and has only this variable.
FORCE = {"PULUMI_K8S_ENABLE_PATCH_FORCE": "true"} if programs.supplied("pulumi-resource-kubernetes") else {}
WITHOUT_FORCE = """
import pulumi
def unforce(args):
    if args.type_ == "pulumi:providers:kubernetes":
        args.props["enable_patch_force"] = None
        return pulumi.ResourceTransformationResult(args.props, args.opts)
pulumi.runtime.register_stack_transformation(unforce)
"""


@pytest.fixture(scope="module")
def project(tmp_path_factory, kubeflow_source):
    with Project(tmp_path_factory.mktemp("plugin")).running("-s", "dev") as project:
        with project.editing() as config:
            config["gpufleet:cluster"]["viewers"] = [VIEWER]
            config["gpufleet:kubeflow"] = {"version": "26.03.1", "apps": [], "users": ["a@example.com"]}
            config["gpufleet:podIdentities"] = [
                {"namespace": "default", "serviceAccount": "trainer", "iamPolicies": [READER]}
            ]
        project.up()
        yield project


def test_a_viewer_can_preview_and_ask_for_the_status_but_cannot_read_a_secret(project):
    project.sandbox.aws("iam").create_role(RoleName="viewer", AssumeRolePolicyDocument="{}")
    project.own_rights.append("sts:AssumeRole")
    keys = project.sandbox.aws("sts").assume_role(RoleArn=VIEWER, RoleSessionName="ci")["Credentials"]
    viewer = {"AWS_ACCESS_KEY_ID": keys["AccessKeyId"]}
    project.probe.start_pod("job", GPU)
    project.probe.await_node_of("job")
    status = project.succeed("status", **viewer)
    assert ("default/job" in status, "Not checked" in status) == (True, False)
    with project.restoring():
        with project.editing() as config:
            config["gpufleet:groups"]["other"] = {"instanceTypes": "g5.xlarge", "capacity": "spot"}
            config["gpufleet:kubeflow"]["users"].append("b@example.com")
        previewed = project.pulumi("preview", **viewer)
    assert ("fleet-kubeflow-users" in previewed, "Secret" in previewed) == (True, True)
    environment = [f"{name}={value}" for name, value in viewer.items()]
    with pytest.raises(Exception, match="secrets is forbidden"):
        project.sandbox.run("env", *environment, "kubectl", "get", "secrets", "-n", "auth")


def test_an_object_that_a_killed_run_also_owns_can_still_be_edited(project):
    live = project.probe.get("deployment", "cluster-autoscaler", "-n", "kube-system")
    same = {key: live[key] for key in ("apiVersion", "kind", "spec")}
    same["metadata"] = {"name": "cluster-autoscaler", "namespace": "kube-system"}
    as_the_killed_run = ("--server-side", "--field-manager=pulumi-kubernetes-0badf00d")
    project.sandbox.run("kubectl", "apply", *as_the_killed_run, "-f", "-", stdin=json.dumps(same))
    with project.editing() as config:
        # This changes a digest in the autoscaler's Deployment.
        config["gpufleet:groups"]["small"]["labels"] = {"team": "ml"}
    with project.restoring():
        project.tamper(WITHOUT_FORCE)
        status, output = project.attempt(*UP)
    assert (status != 0, "conflict" in output) == (True, True)
    project.pulumi(*UP, **FORCE)


def test_recover_adopts_a_pod_identity_association(project):
    urn = project.urn("PodIdentityAssociation::fleet-autoscaler")
    with project.editing_state() as state:
        (made,) = (each for each in state["resources"] if each["urn"] == urn)
        state["resources"].remove(made)
        asked = {key: value for key, value in made.items() if key not in ("id", "outputs")}
        state["pending_operations"] = [{"type": "creating", "resource": asked}]
        for each in state["resources"]:
            each["dependencies"] = [other for other in each.get("dependencies", ()) if other != urn]
    project.succeed("recover")
    (adopted,) = (each for each in project.resources() if each["urn"] == urn)
    assert (adopted["id"], adopted.get("initErrors")) == (made["id"], None)
    project.pulumi(*UP)


def test_a_release_that_is_gone_cannot_be_deleted_until_recover_has_read_it(project):
    urn = project.urn("Release::fleet-kubeflow-users")
    project.sandbox.run("helm", "uninstall", "kubeflow-users", "-n", "kube-system")
    with project.editing() as config:
        config["gpufleet:kubeflow"]["users"] = []
    status, output = project.attempt(*UP)
    assert (status != 0, "release: not found" in output) == (True, True)
    with project.editing_state() as state:
        deleting = (each for each in state["resources"] if each["urn"] == urn)
        state["pending_operations"] = [{"type": "deleting", "resource": each} for each in deleting]
    project.succeed("recover")
    project.pulumi(*UP)


def test_a_preview_is_empty_when_kubeflow_has_no_user(project):
    project.pulumi("preview", "--expect-no-changes")


def test_a_hibernated_stack_can_be_refreshed(project):
    project.succeed("hibernate", "--now", "--yes", **FORCE)
    project.pulumi("refresh", "--yes", "--skip-preview")
    assert [each["urn"] for each in project.resources() if each.get("initErrors")] == []
    project.pulumi("preview", "--expect-no-changes")


def test_destroy_works_after_a_refresh_has_found_the_cluster_gone(project):
    ec2, eks = project.sandbox.aws("ec2"), project.sandbox.aws("eks")
    project.own_rights.append("ec2:CreateNetworkInterface")
    network = eks.describe_cluster(name="lab-dev")["cluster"]["resourcesVpcConfig"]
    of_the_cni = [{"Key": "cluster.k8s.amazonaws.com/name", "Value": "lab-dev"}]
    leaked = ec2.create_network_interface(
        SubnetId=network["subnetIds"][0],
        Groups=[network["clusterSecurityGroupId"]],
        TagSpecifications=[{"ResourceType": "network-interface", "Tags": of_the_cni}],
    )["NetworkInterface"]["NetworkInterfaceId"]
    eks.delete_cluster(name="lab-dev")
    project.attempt("refresh", "--yes", "--skip-preview")
    assert not any(each["type"] == "aws:eks/cluster:Cluster" for each in project.resources())

    printed = project.succeed("destroy", "--yes", "--delete-volumes")
    assert f"Deleting {leaked}" in printed
    assert f"Deleting {network['clusterSecurityGroupId']}" in printed
    assert "Nothing is left." in printed
    assert project.probe.leftovers() == {"roles": [VIEWER]}


def test_a_kubeconfig_stack_can_be_previewed_and_destroyed_from_another_folder(tmp_path):
    first, moved = tmp_path / "first", tmp_path / "moved"
    first.mkdir()
    with Project(first).running("-s", "local") as project:
        with project.editing() as config:
            shutil.copy(config["gpufleet:cluster"]["kubeconfig"], first / "kubeconfig")
            config["gpufleet:cluster"] = {"kubeconfig": "kubeconfig"}
            del config["gpufleet:kubeflow"]
        project.up()
        shutil.copytree(first, moved, symlinks=True, ignore=shutil.ignore_patterns(".gpufleet"))
        (first / "kubeconfig").unlink()
        there = ("--cwd", str(moved), "-s", "sandbox")
        project.pulumi("preview", "--expect-no-changes", *there)

        # The plugin cannot parse the path in the state here, and the engine ignores that error.
        shutil.copy(moved / "kubeconfig", first / "renamed")
        with project.editing() as config:
            config["gpufleet:cluster"] = {"kubeconfig": "renamed"}
        assert "replace" not in project.pulumi("preview")

        assert "device-plugin" in project.sandbox.run("kubectl", "get", "daemonsets", "-A")
        project.pulumi("destroy", "--yes", "--skip-preview", *there)
        # The official plugin deletes a DaemonSet after its pods, and `skipAwait` keeps it from waiting.
        wait_for("the device plugin to go", lambda: not project.probe.get("daemonsets", "-A"), seconds=60)
