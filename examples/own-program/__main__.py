"""gpufleet inside a program of your own.

The program builds a VPC and an IAM policy, passes both to the fleet, and installs a Helm chart in the fleet's
cluster. It needs one setting: `pulumi config set admin YOUR-ROLE-ARN`.
"""

import json

import pulumi
import pulumi_aws as aws
import pulumi_kubernetes as k8s
import pulumi_random as random

from gpufleet.components import ExistingNetwork, GpuFleet, GpuFleetArgs
from gpufleet.config import ClusterConfig, GroupConfig, StackConfig

REGION = "us-east-1"
ZONES = [f"{REGION}a", f"{REGION}b"]
provider = aws.Provider("lab", region=REGION)
options = pulumi.ResourceOptions(provider=provider)

vpc = aws.ec2.Vpc("lab", cidr_block="10.20.0.0/16", enable_dns_hostnames=True, opts=options)


def subnet(name: str, number: int, zone: str, route: aws.ec2.RouteTableRouteArgsDict) -> pulumi.Output[str]:
    """Returns a subnet's id once the subnet has its route, so that no node starts without a way out."""
    made = aws.ec2.Subnet(
        name, vpc_id=vpc.id, cidr_block=f"10.20.{16 * number}.0/20", availability_zone=zone, opts=options
    )
    table = aws.ec2.RouteTable(name, vpc_id=vpc.id, routes=[route], opts=options)
    link = aws.ec2.RouteTableAssociation(name, subnet_id=made.id, route_table_id=table.id, opts=options)
    return link.subnet_id.apply(str)


internet = aws.ec2.InternetGateway("lab", vpc_id=vpc.id, opts=options)
public = subnet("public", 0, ZONES[0], {"cidr_block": "0.0.0.0/0", "gateway_id": internet.id})
address = aws.ec2.Eip("lab", domain="vpc", opts=options)
nat = aws.ec2.NatGateway("lab", subnet_id=public, allocation_id=address.allocation_id, opts=options)
private = {
    zone: subnet(zone, number, zone, {"cidr_block": "0.0.0.0/0", "nat_gateway_id": nat.id})
    for number, zone in enumerate(ZONES, 1)
}

statement = {"Effect": "Allow", "Action": "s3:GetObject", "Resource": "arn:aws:s3:::datasets/*"}
document = json.dumps({"Version": "2012-10-17", "Statement": [statement]})
policy = aws.iam.Policy("read-datasets", policy=document, opts=options)

# The settings are plain values, since they are checked before any resource of the fleet is created.
config = StackConfig(
    region=REGION,
    cluster=ClusterConfig(name="lab", version="1.36", zone=ZONES[0], admins=pulumi.Config().require("admin")),
    groups={"train": GroupConfig(instance_types="g6.xlarge", max_size=2)},
)
fleet = GpuFleet(
    "gpus",
    GpuFleetArgs(
        config,
        network=ExistingNetwork(vpc_id=vpc.id, subnets=private),
        pod_policies={"default/trainer": {"datasets": policy.arn}},
    ),
    # Without these two providers the fleet takes the default ones. It makes its own for Kubernetes.
    pulumi.ResourceOptions(providers=[provider, random.Provider("lab")]),
)

# The chart holds the service account that gets the policy.
k8s.helm.v3.Release(
    "trainer",
    name="trainer",
    namespace="default",
    chart="./chart",
    values={"bucket": "datasets"},
    opts=pulumi.ResourceOptions(provider=fleet.kubernetes_provider),
)

pulumi.export("kubeconfig", fleet.kubeconfig)
pulumi.export("nodeSecurityGroup", fleet.node_security_group_id)
pulumi.export("trainNodeRole", fleet.node_roles["train"].arn)
