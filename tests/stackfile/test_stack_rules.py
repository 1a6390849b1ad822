"""What a stack file may say, and what a user is told when it does not."""

import pytest
from hypothesis import given, settings

from gpufleet.base.errors import InvalidStack
from gpufleet.stackfile.settings import read_stack_file
from tests.support import (
    ADMIN,
    ANYTHING,
    KUBEFLOW,
    ROOT,
    config,
    errors_of,
    fleet_of,
    node_of,
    places_in,
    warnings_of,
    with_value,
)

RUN = {"name": "h", "run": "true"}
RESERVED = {"capacity": {"reservation": "cr-0123456789abcdef0"}}
IDENTITY = {"namespace": "a", "serviceAccount": "b", "iamPolicies": "arn:aws:iam::aws:policy/ReadOnlyAccess"}
GROUP_MISTAKES = [
    ({"capacity": "reserved"}, "capacity", "Write on-demand, spot, or {reservation"),
    ({"capacity": {"reservation": "spot"}}, "capacity", "Write on-demand"),
    (RESERVED | {"instanceTypes": ["g6.xlarge", "g5.xlarge"]}, "capacity", "one type in one zone"),
    (RESERVED | {"zones": ["us-east-1a", "us-east-1b"], "maxSize": 2}, "capacity", "one type in one zone"),
    ({"capacity": "spot", "taints": "gpufleet/capacity=cheap:NoSchedule"}, "taints", "used twice"),
    ({"sharing": {}}, "sharing", "exactly one of timeSlices and mig"),
    ({"sharing": {"timeSlices": 1}}, "sharing.timeSlices", "from 2 to 100"),
    (
        {"instanceTypes": "p3dn.24xlarge", "sharing": {"mig": "1g.5gb"}},
        "sharing.mig",
        "V100 of p3dn.24xlarge has no MIG",
    ),
    (
        {"instanceTypes": "p5.48xlarge", "sharing": {"mig": "1g.5gb"}},
        "sharing.mig",
        "one of: 1g.10gb, 1g.20gb",
    ),
    (
        {"instanceTypes": ["p4d.24xlarge", "p4de.24xlarge"], "sharing": {"mig": "1g.10gb"}},
        "sharing.mig",
        "two groups",
    ),
    ({"efa": True}, "efa", "g6.xlarge has no EFA"),
    ({"efa": "yes"}, "efa", "Write true or false"),
    ({"efa": True, "instanceTypes": ["p3dn.24xlarge", "p4d.24xlarge"]}, "efa", "p4d.24xlarge has 4"),
    (
        {"efa": True, "instanceTypes": "p4d.24xlarge", "zones": ["us-east-1a", "us-east-1b"], "maxSize": 2},
        "efa",
        "cross zones",
    ),
    ({"localDisks": True, "instanceTypes": "g5g.xlarge"}, "localDisks", "has no local disk"),
    ({"prepull": "a; reboot"}, "prepull[0]", "is not an image"),
    (
        {"prepull": [f"{n}/{'a' * 490}" for n in range(20)], "driver": {"install": "580"}},
        "",
        "List fewer labels or images",
    ),
    ({"instanceTypes": "p3dn.24xlarg"}, "instanceTypes", "Did you mean p3dn.24xlarge?"),
    ({"instanceTypes": []}, "instanceTypes", "List at least one"),
    ({"instanceTypes": ["g6.xlarge", "g6.12xlarge"]}, "instanceTypes", "make two groups"),
    ({"instanceTypes": ["g5.xlarge", "g5g.xlarge"]}, "instanceTypes", "arm64"),
    ({"maxsize": 2}, "maxsize", "Did you mean maxSize?"),
    ({"desiredSize": 1}, "desiredSize", "the autoscaler owns it"),
    ({"minSize": 2}, "minSize", "above maxSize (1)"),
    ({"maxSize": -1}, "maxSize", "whole number from 0"),
    ({"maxSize": True}, "maxSize", "whole number from 0"),
    ({"diskSize": "200Gi"}, "diskSize", "with no unit"),
    ({"diskType": "io2"}, "diskType", "gp3, gp2"),
    ({"zones": ["us-east-1a", "us-east-1b"]}, "maxSize", "Use 0, or 2 or more"),
    ({"zones": ["us-east-1a", "eu-west-2b"], "maxSize": 2}, "zones", "not in us-east-1"),
    ({"taints": ["a=b"]}, "taints[0]", "has no effect"),
    ({"taints": ["a=b:NO_SCHEDULE"]}, "taints[0]", "Did you mean NoSchedule?"),
    ({"taints": [{"key": "a"}]}, "taints[0]", "key=value:Effect"),
    ({"taints": ["nvidia.com/gpu=present:NoSchedule"]}, "taints[0]", "clashes"),
    ({"taints": ["a:NoSchedule", "a:NoExecute"]}, "taints", "used twice"),
    ({"labels": {"gpufleet/group": "x"}}, "labels.gpufleet/group", "reserved"),
    ({"labels": {"kubernetes.io/role": "x"}}, "labels.kubernetes.io/role", "never joins"),
    ({"labels": {"cuda": 12.4}}, "labels.cuda", "Put it in quotes"),
    ({"labels": {"team": "a,b=c"}}, "labels.team", "not a label value"),
    ({"labels": {f"l{n}": "x" for n in range(40)}}, "", "takes 50"),
    ({"tags": {"gpufleet/stack": "x"}}, "tags.gpufleet/stack", "Remove it"),
    ({"idleTimeout": 10}, "idleTimeout", "like 90s"),
    ({"ami": "ubuntu"}, "ami", "v20260714"),
    ({"driver": {"install": 580}}, "driver.install", "Put it in quotes"),
    ({"instanceTypes": "p3dn.24xlarge", "driver": {"install": "595"}}, "driver.install", 'Use "580"'),
    ({"instanceTypes": "p6-b200.48xlarge", "driver": {"install": "560"}}, "driver.install", 'Use "570"'),
    ({"instanceTypes": "g6f.large", "driver": {"install": "580"}}, "driver.install", "GRID"),
    ({"hooks": [{"name": "h"}]}, "hooks[0]", "nothing to run"),
    ({"hooks": [RUN | {"unit": "x"}]}, "hooks[0]", "has run and unit"),
    ({"hooks": [RUN | {"name": "../x"}]}, "hooks[0].name", "not a name"),
    ({"hooks": [RUN | {"when": "joined", "onFailure": "block"}]}, "hooks[0]", "cannot block"),
    ({"hooks": [RUN, RUN]}, "hooks", "names two hooks"),
    ({"hooks": [RUN | {"run": "systemctl restart kubelet"}]}, "hooks", "Remove that line"),
    (
        {"hooks": [{"name": "h", "unit": "[Unit]\nAfter=kubelet.service\nExecStart=x"}]},
        "hooks",
        "Use when: joined",
    ),
    ({"hooks": [{"name": "h", "file": "absent.sh"}]}, "hooks", "cannot read"),
]
OTHER_MISTAKES = [
    (config(cluster={"addons": "nfs"}), "gpufleet:cluster.addons[0]", "efs, fsx, s3"),
    (config(mode="sleep"), "gpufleet:mode", "Did you mean asleep?"),
    (config(metrics="on"), "gpufleet:metrics", "Write true or false"),
    (config(podIdentities=[IDENTITY, IDENTITY]), "gpufleet:podIdentities", "a/b has a role already"),
    (
        config(podIdentities=[{"namespace": "a", "serviceAccount": "b"}]),
        "gpufleet:podIdentities[0].iamPolicies",
        "is required",
    ),
    (config(cluster={"version": 1.36}), "gpufleet:cluster.version", "Put it in quotes"),
    (config(cluster={"version": "1.20"}), "gpufleet:cluster.version", "1.34, 1.35"),
    (config(cluster={"zone": None}), "gpufleet:cluster.zone", "is required"),
    (config(cluster={"zone": "eu-west-2a"}), "gpufleet:cluster.zone", "not in us-east-1"),
    (config(cluster={"viewers": ADMIN}), "gpufleet:cluster.viewers", "an admin too"),
    (
        config(cluster={"admins": ["arn:aws:sts::123456789012:assumed-role/a/b"]}),
        "gpufleet:cluster.admins[0]",
        "itself",
    ),
    (
        config(cluster={"system": {"instanceType": "g6.xlarge"}}),
        "gpufleet:cluster.system.instanceType",
        "has GPUs",
    ),
    (config(cluster={"version": "1.37"}, kubeflow=KUBEFLOW), "gpufleet:cluster.version", "by Kubeflow"),
    (config(network={"cidr": "10.0.0.5/16"}), "gpufleet:network.cidr", "Write 10.0.0.0/16"),
    (config(network={"cidr": "10.0.0.0/24"}), "gpufleet:network.cidr", "/16 to a /20"),
    (config(kubeflow=""), "gpufleet:kubeflow.version", "is required"),
    (
        config(kubeflow=KUBEFLOW | {"users": ["a.b@x.org", "a-b@x.org"]}),
        "gpufleet:kubeflow.users",
        "would share",
    ),
    (
        config(kubeflow=KUBEFLOW | {"users": ["a@x.org", {"email": "A@x.org", "gpus": 1}]}),
        "gpufleet:kubeflow.users",
        "listed twice",
    ),
    (
        config(kubeflow=KUBEFLOW | {"users": ["nobody"]}),
        "gpufleet:kubeflow.users[0].email",
        "an email address",
    ),
    (config(kubeflow=KUBEFLOW | {"users": [{"gpus": 1}]}), "gpufleet:kubeflow.users[0].email", "is required"),
    (
        config(kubeflow=KUBEFLOW | {"users": [{"email": "a@x.org", "gpu": 1}]}),
        "gpufleet:kubeflow.users[0].gpu",
        "Did you mean gpus?",
    ),
    (
        config(kubeflow=KUBEFLOW | {"users": [{"email": "a@x.org", "namespace": "kube-system"}]}),
        "gpufleet:kubeflow.users[0].namespace",
        "of the platform",
    ),
    (config(kubeflow=KUBEFLOW | {"apps": ["servng"]}), "gpufleet:kubeflow.apps[0]", "Did you mean serving?"),
    (
        config(kubeflow=KUBEFLOW | {"apps": ["Notebook"]}),
        "gpufleet:kubeflow.apps[0]",
        "Did you mean notebooks?",
    ),
    (
        config(kubeflow=KUBEFLOW | {"registryMirror": "https://x.org"}),
        "gpufleet:kubeflow.registryMirror",
        "no scheme",
    ),
    (config(kubeflo={}), "gpufleet:kubeflo", "Did you mean kubeflow?"),
    (
        config(instanceSpecs={"p9.xlarge": {"vcpus": 4}}),
        "gpufleet:instanceSpecs.p9.xlarge",
        "memoryMiB, maxPods",
    ),
    (config() | {"gpuflet:network": {}}, "gpuflet:network", "Write gpufleet:network"),
    ({k: v for k, v in config().items() if k != "aws:region"}, "aws:region", "is required"),
]
MISTAKES = [
    *(
        (config(group), f"gpufleet:groups.train.{path}".rstrip("."), fix)
        for group, path, fix in GROUP_MISTAKES
    ),
    *OTHER_MISTAKES,
]


@pytest.mark.parametrize(
    ("values", "path", "fix"), MISTAKES, ids=[f"{path} {fix}" for _, path, fix in MISTAKES]
)
def test_a_mistake_gets_one_message_with_its_place_and_fix(values, path, fix):
    (error,) = errors_of(values)
    assert error.startswith(f"{path}: ")
    assert fix in error


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (config({"instanceTypes": "p3.2xlarge"}), "successors: g5.2xlarge"),
        (config({"zones": "us-east-1b"}), "where volumes live"),
        (config(kubeflow=KUBEFLOW | {"apps": [], "idleNotebookTimeout": "1h"}), "has no effect"),
        (config({"ami": "latest"}), "Pin a release"),
        (config(cluster={"admins": []}), "nobody could reach"),
        (config(cluster={"version": "1.34"}), "extended support"),
        (config({"hooks": [RUN | {"run": {"secure": "v1:abc"}}]}), "hooks[0].run: not checked"),
        (config({"maxSize": {"secure": "v1:abc"}, "minSize": 5}), "maxSize: not checked"),
    ],
)
def test_a_risk_is_a_warning(values, expected):
    (warning,) = warnings_of(values)
    assert expected in warning


def test_a_sound_stack_has_no_warning():
    assert warnings_of(config(kubeflow=KUBEFLOW)) == []


def test_a_verdict_that_rests_on_an_unreadable_value_is_withheld():
    (error,) = errors_of(config({"minSize": 5, "maxSize": "many"}))
    assert "maxSize" in error.partition(": ")[0]


def test_quoted_sizes_capitals_and_single_values_mean_the_same():
    loose = node_of(
        instanceTypes="G6.XLarge", maxSize="3", diskSize="300", taints="a=b:NoSchedule", labels=None
    )
    assert loose == node_of(instanceTypes=["g6.xlarge"], maxSize=3, diskSize=300, taints=["a=b:NoSchedule"])


P3 = dict(read_stack_file(ROOT / "stacks/Pulumi.p3.yaml").values)


@pytest.mark.parametrize("place", places_in(P3), ids=lambda place: ".".join(map(str, place)))
@settings(max_examples=20)
@given(value=ANYTHING)
def test_any_value_anywhere_is_taken_or_explained(place, value):
    try:
        assert fleet_of(with_value(P3, place, value)).id.startswith("gpufleet/test/")
    except InvalidStack as invalid:
        assert all(error.path.startswith(("gpufleet:", "aws:region")) for error in invalid.errors)


@pytest.mark.parametrize("branch", ["560", "565", "575"])
@pytest.mark.parametrize("version", ["1.36", "1.37"])
def test_a_driver_that_cannot_build_on_the_images_kernel_is_refused(branch, version):
    (error,) = errors_of(config({"driver": {"install": branch}}, {"version": version}))
    assert f'driver.install: "{branch}" does not build on Linux 6.18' in error


@pytest.mark.parametrize(
    ("branch", "version", "ami", "is_doubted"),
    [
        ("560", "1.35", None, True),
        ("565", "1.35", None, False),
        ("575", "1.35", None, False),
        ("570", "1.36", None, False),
        ("575", "1.36", "ami-0123456789abcdef0", True),
    ],
)
def test_a_driver_that_may_not_build_gets_a_warning(branch, version, ami, is_doubted):
    warnings = warnings_of(config({"driver": {"install": branch}, "ami": ami}, {"version": version}))
    assert ["may not build" in warning for warning in warnings] == [True] * is_doubted


@pytest.mark.parametrize("kind", ["g6.xlarge", "p6-b200.48xlarge", "g7e.2xlarge"])
def test_the_branch_suggested_for_a_driver_that_is_too_old_is_accepted(kind):
    (error,) = errors_of(config({"instanceTypes": kind, "driver": {"install": "550"}}))
    assert warnings_of(config({"instanceTypes": kind, "driver": {"install": error.split('"')[-2]}})) == []
