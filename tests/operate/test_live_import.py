"""`gpufleet import --cluster`, against moto."""

import base64

import boto3
import pytest
import yaml
from botocore.client import BaseClient
from moto import mock_aws

from gpufleet.base.errors import UserError
from tests.support import ADMIN, fleet_of


@pytest.fixture
def subnets():
    with mock_aws():
        ec2, eks, scaling = (boto3.client(name, "us-east-1") for name in ("ec2", "eks", "autoscaling"))
        vpc = ec2.create_vpc(CidrBlock="10.0.0.0/16")["Vpc"]["VpcId"]
        made = [
            ec2.create_subnet(VpcId=vpc, CidrBlock=f"10.0.{n}.0/24", AvailabilityZone=f"us-east-1{zone}")[
                "Subnet"
            ]["SubnetId"]
            for n, zone in enumerate("bc")
        ]
        eks.create_cluster(name="lab", version="1.35", roleArn=ADMIN, resourcesVpcConfig={"subnetIds": made})
        from moto.eks.models import eks_backends

        eks_backends["123456789012"]["us-east-1"].clusters["lab"].resources_vpc_config["vpcId"] = vpc
        for name, kind in (("infer", "g5.xlarge"), ("web", "m6i.large")):
            eks.create_nodegroup(
                clusterName="lab",
                nodegroupName=name,
                nodeRole=ADMIN,
                subnets=made,
                instanceTypes=[kind],
                capacityType="SPOT",
                diskSize=150,
                labels={"team": "ml"},
                taints=[{"key": "team", "value": "ml", "effect": "NO_SCHEDULE"}],
                scalingConfig={"minSize": 0, "maxSize": 4, "desiredSize": 0},
            )
        script = b"join --node-labels=tier=big --register-with-taints=big=yes:NoSchedule SECRET"
        data = {
            "ImageId": ec2.describe_images()["Images"][0]["ImageId"],
            "InstanceType": "p4d.24xlarge",
            "UserData": base64.b64encode(script).decode(),
            "KeyName": "ops",
            "BlockDeviceMappings": [{"DeviceName": "/dev/xvda", "Ebs": {"VolumeSize": 500}}],
        }
        ec2.create_launch_template(LaunchTemplateName="train", LaunchTemplateData=data)
        for name, cluster in (("train", "lab"), ("foreign", "other")):
            scaling.create_auto_scaling_group(
                AutoScalingGroupName=name,
                LaunchTemplate={"LaunchTemplateName": "train", "Version": "1"},
                MinSize=0,
                MaxSize=2,
                VPCZoneIdentifier=made[0],
                Tags=[{"Key": f"kubernetes.io/cluster/{cluster}", "Value": "owned"}],
            )
        yield made


def test_managed_and_self_managed_groups_are_read_without_a_write(subnets, run, monkeypatch):
    calls, call = [], BaseClient._make_api_call
    monkeypatch.setattr(
        BaseClient, "_make_api_call", lambda self, name, given: calls.append(name) or call(self, name, given)
    )
    result = run("import", "--cluster", "lab", "--region", "us-east-1")
    values = yaml.safe_load(result.stdout)["config"]
    assert values["gpufleet:cluster"] == {"existing": "lab", "version": "1.35", "zone": "us-east-1b"}
    assert values["gpufleet:network"]["subnetIds"] == subnets
    infer, train = (node.config for node in fleet_of(values).nodes)
    assert (infer.capacity, infer.disk_size, infer.taints, len(infer.zones)) == (
        "spot",
        150,
        ("team=ml:NoSchedule",),
        2,
    )
    assert (train.disk_size, train.labels, train.taints) == (500, {"tier": "big"}, ("big=yes:NoSchedule",))
    assert "web: left out: it has no GPU" in result.stderr
    assert "KeyName" in result.stderr
    assert "SECRET" not in result.output
    assert all(name.startswith(("Describe", "List")) for name in calls)


def test_an_unknown_cluster_is_named(subnets, run):
    with pytest.raises(UserError, match="Did you mean lab"):
        run("import", "--cluster", "labs", "--region", "us-east-1")
