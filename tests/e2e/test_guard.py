"""The guard and `cluster.protect` against every way to run Pulumi, with a job on a GPU node throughout."""

import subprocess

import pytest

from gpufleet.sandbox.processes import wait_for
from tests.sandbox.project import GPU, Project

pytestmark = [pytest.mark.e2e, pytest.mark.official]

GROUP = "lab-dev.small.us-east-1a"
UP = ("up", "--yes", "--skip-preview")


@pytest.fixture(scope="module")
def deployed(tmp_path_factory):
    with Project(tmp_path_factory.mktemp("guard")).running("-s", "dev") as project:
        with project.editing() as config:
            config["gpufleet:cluster"]["protect"] = True
            config["gpufleet:groups"]["small"]["idleTimeout"] = "5s"
        project.up()
        project.probe.start_pod("job", GPU)
        project.probe.await_node_of("job")
        yield project


@pytest.fixture
def project(deployed):
    """Fails the test if anything in AWS has gone, or if the job no longer runs."""
    before = deployed.probe.leftovers()
    with deployed.restoring():
        yield deployed
    assert deployed.probe.get("pod", "job")["status"]["phase"] == "Running"
    assert deployed.probe.leftovers() == before


def refusal(project, *arguments):
    status, output = project.attempt(*arguments)
    assert status != 0, output
    return output


def guards_refusal(project, *arguments):
    """When the engine itself stops a run, Pulumi's Python SDK may print a traceback. The guard never does."""
    output = refusal(project, *arguments)
    assert "Traceback" not in output
    return output


def group_urn(project):
    return project.urn("Group::fleet-small-us-east-1a")


def edit_in_the_console(project, **settings):
    project.sandbox.aws("autoscaling").update_auto_scaling_group(AutoScalingGroupName=GROUP, **settings)


def test_a_targeted_run_cannot_end_the_node(project):
    with project.editing() as config:
        config["gpufleet:groups"]["small"]["maxSize"] = 0
    assert "would end running nodes" in guards_refusal(project, *UP, "--target", group_urn(project))


def test_a_targeted_run_that_leaves_the_groups_awake_cordons_nothing(project):
    """The autoscaler would buy a node for each pod that the cordoned one could have taken."""
    with project.editing() as config:
        config["gpufleet:mode"] = "asleep"
    project.pulumi(*UP, "--target", project.urn("Vpc::fleet"))
    assert not project.probe.await_node_of("job")["spec"].get("unschedulable")


def test_the_group_cannot_be_replaced(project):
    assert "AlreadyExists" in refusal(project, *UP, "--replace", group_urn(project))


def test_the_cluster_cannot_be_replaced(project):
    assert "protect" in refusal(project, *UP, "--replace", project.urn("cluster:Cluster::fleet"))


def test_a_refresh_does_not_undo_a_larger_maximum_from_the_console_under_its_nodes(project):
    edit_in_the_console(project, MaxSize=2)
    project.probe.start_pod("second", GPU)
    project.probe.await_node_of("second")
    assert "would end running nodes of small: 1 of" in guards_refusal(project, *UP, "--refresh")
    project.probe.delete_pod("second")
    wait_for("the second node to go", lambda: len(project.probe.instances("small")) == 1)
    project.pulumi(*UP, "--refresh")


def test_a_second_run_at_the_same_time_is_refused(project):
    started, release = project.folder / "started", project.folder / "release"
    project.tamper(
        "import pathlib, time\npathlib.Path('started').touch()\n"
        "while not pathlib.Path('release').exists(): time.sleep(0.1)"
    )
    environment = project.sandbox.environment()
    with subprocess.Popen(
        ["pulumi", *UP], cwd=project.folder, env=environment, stdout=subprocess.DEVNULL
    ) as first:
        try:
            wait_for("the first run to start", started.exists)
            assert "locked" in refusal(project, *UP)
        finally:
            release.touch()
    assert first.returncode == 0


@pytest.mark.parametrize(
    "flags", [[], ["--skip-preview"], ["--skip-preview", "--target-dependents", "--target"]]
)
def test_pulumi_destroy_deletes_nothing(project, flags):
    target = [group_urn(project)] if "--target" in flags else []
    assert "protect" in refusal(project, "destroy", "--yes", *flags, *target)


def test_neither_gpufleet_destroy_nor_eks_deletes_anything(project):
    result = project.live("destroy", "--yes")
    assert (result.returncode, "Set `protect: false`" in result.stderr) == (2, True)
    eks = project.sandbox.aws("eks")
    with pytest.raises(eks.exceptions.InvalidRequestException, match="deletion protection"):
        eks.delete_cluster(name="lab-dev")


def test_a_run_after_a_killed_first_run_is_guarded(project):
    """Such a run has stored no outputs."""
    with project.editing_state() as state:
        (stack,) = (each for each in state["resources"] if each["type"] == "pulumi:pulumi:Stack")
        del stack["outputs"]
    with project.editing() as config:
        config["gpufleet:groups"] = {}
    assert "would end running nodes" in guards_refusal(project, *UP)


def test_a_refresh_does_not_undo_spot_from_the_console_under_its_nodes(deployed):
    """The edit itself would make AWS replace a running node, so this test starts a job after it."""

    def policy():
        scaling = deployed.sandbox.aws("autoscaling")
        (group,) = scaling.describe_auto_scaling_groups(AutoScalingGroupNames=[GROUP])["AutoScalingGroups"]
        return group["MixedInstancesPolicy"]

    deployed.probe.delete_pod("job")
    wait_for("the first node to go", lambda: not deployed.probe.instances("small"))
    spot = {"OnDemandPercentageAboveBaseCapacity": 0}
    edited = policy() | {"InstancesDistribution": spot}
    # AWS describes a template by its id and its name, and takes only one of them.
    del edited["LaunchTemplate"]["LaunchTemplateSpecification"]["LaunchTemplateName"]
    edit_in_the_console(deployed, MixedInstancesPolicy=edited)
    deployed.probe.start_pod("on-spot", GPU)
    node = deployed.probe.await_node_of("on-spot")["metadata"]["name"]
    assert node in guards_refusal(deployed, *UP, "--refresh")
    assert spot.items() <= policy()["InstancesDistribution"].items()
    assert deployed.probe.instances("small") == [node]
    deployed.probe.delete_pod("on-spot")
    wait_for("the spot node to go", lambda: not deployed.probe.instances("small"))
    deployed.pulumi(*UP, "--refresh")
    assert policy()["InstancesDistribution"]["OnDemandPercentageAboveBaseCapacity"] == 100


def test_with_protection_turned_off_the_stack_can_be_destroyed(deployed):
    with deployed.editing() as config:
        config["gpufleet:cluster"]["protect"] = False
    assert deployed.live("destroy", "--yes").returncode == 2, "the edit is not applied yet"
    deployed.up()
    deployed.pulumi("preview", "--expect-no-changes")
    assert "Nothing is left." in deployed.succeed("destroy", "--yes")
    assert deployed.probe.leftovers() == {}
