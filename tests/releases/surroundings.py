"""What the recorded stacks refer to outside their stack files, and a way to run a released program."""

import io
import os
import shutil
import subprocess
import tarfile
from pathlib import Path

from gpufleet.addons.kubeflow.source import VARIABLE
from tests.support import ROOT, unavailable

STACKS = Path(__file__).with_name("stacks")
CLUSTER = "lab"


def add_files(folder):
    """Adds the hook and the Kubeflow source that the stack files name to a project."""
    shutil.copy(STACKS / "hook.sh", folder / "stacks")
    (folder / "kubeflow-source").symlink_to(Path(os.environ[VARIABLE]).absolute())


def make_aws_resources(project):
    """Makes a VPC and a reservation, and returns their ids by the words that stand for them in stacks/."""
    ec2 = project.sandbox.aws("ec2")
    project.own_rights += ["ec2:CreateCapacityReservation"]
    vpc = ec2.create_vpc(CidrBlock="10.9.0.0/16")["Vpc"]["VpcId"]
    ec2.modify_vpc_attribute(VpcId=vpc, EnableDnsHostnames={"Value": True})
    subnets = {
        f"SUBNET_{zone.upper()}": ec2.create_subnet(
            VpcId=vpc, CidrBlock=f"10.9.{number}.0/24", AvailabilityZone=f"us-east-1{zone}"
        )["Subnet"]["SubnetId"]
        for number, zone in enumerate("ab")
    }
    reservation = ec2.create_capacity_reservation(
        InstanceType="g6.xlarge",
        InstancePlatform="Linux/UNIX",
        AvailabilityZone="us-east-1a",
        InstanceCount=1,
    )["CapacityReservation"]["CapacityReservationId"]
    return {"VPC": vpc, **subnets, "RESERVATION": reservation}


def describe_cluster(project):
    """The values that differ from one sandbox cluster to the next."""
    cluster = project.sandbox.aws("eks").describe_cluster(name=CLUSTER)["cluster"]
    return {
        "ENDPOINT": cluster["endpoint"],
        "CERTIFICATE": cluster["certificateAuthority"]["data"],
        "SECURITY_GROUP": cluster["resourcesVpcConfig"]["clusterSecurityGroupId"],
    }


def substitute(text, replacements):
    for old, new in replacements.items():
        text = text.replace(old, new)
    return text


def unpack_release(commit, folder):
    """Writes the package into a folder, as it was at this commit."""
    archive = subprocess.run(
        ["git", "archive", commit, "gpufleet", "components"], cwd=ROOT, capture_output=True
    )
    if archive.returncode:
        unavailable(f"this clone lacks the commit {commit}. Run `git fetch --unshallow`.")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder, filter="data")
    (folder / "components").rename(folder / "gpufleet/components")


def use_release(project, commit):
    """Makes the project's program import gpufleet as it was at this commit."""
    folder = project.folder / f"release-{commit}"
    unpack_release(commit, folder)
    project.tamper(
        f"import sys\nsys.path.insert(0, {str(folder)!r})\n"
        f"import gpufleet.components\nassert gpufleet.components.__file__.startswith({str(folder)!r})"
    )
