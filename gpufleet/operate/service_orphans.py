"""Finds the load balancer's, the file systems' and the backups' resources after an interrupted run."""

from collections.abc import Callable, Iterator

from gpufleet.base.labels import STACK_TAG
from gpufleet.clients.aws import Object, search, tags_of
from gpufleet.operate.tagged import Tagged

# Making one of these a second time makes nothing new.
REPEATABLE = ("Attachment", "CertificateValidation", "FileSystemPolicy")


def _load_balancers(tagged: Tagged, inputs: Object) -> Iterator[str]:
    found = tagged.aws.elbv2.describe_load_balancers(Names=[inputs["name"]])["LoadBalancers"]
    return (each["LoadBalancerArn"] for each in found)


def _target_groups(tagged: Tagged, inputs: Object) -> Iterator[str]:
    found = tagged.aws.elbv2.describe_target_groups(Names=[inputs["name"]])["TargetGroups"]
    return (each["TargetGroupArn"] for each in found)


def _listeners(tagged: Tagged, inputs: Object) -> Iterator[str]:
    found = tagged.aws.elbv2.describe_listeners(LoadBalancerArn=inputs["loadBalancerArn"])["Listeners"]
    return (each["ListenerArn"] for each in found if each["Port"] == inputs["port"])


def _certificates(tagged: Tagged, inputs: Object) -> Iterator[str]:
    acm = tagged.aws.untyped("acm")
    for each in search(acm.get_paginator("list_certificates").paginate(), "CertificateSummaryList"):
        if each["DomainName"] == inputs["domainName"]:
            tags = tags_of(acm.list_tags_for_certificate(CertificateArn=each["CertificateArn"]))
            yield from [each["CertificateArn"]] if tags.get(STACK_TAG) == tagged.stack_id else []


def _file_systems(service: str) -> Callable[[Tagged, Object], Iterator[str]]:
    def find(tagged: Tagged, inputs: Object) -> Iterator[str]:
        named = (
            each for each in tagged.file_systems(service) if tags_of(each)["Name"] == inputs["tags"]["Name"]
        )
        return (each["FileSystemId"] for each in named)

    return find


def _mount_targets(tagged: Tagged, inputs: Object) -> Iterator[str]:
    found = tagged.aws.untyped("efs").describe_mount_targets(FileSystemId=inputs["fileSystemId"])
    return (each["MountTargetId"] for each in found["MountTargets"] if each["SubnetId"] == inputs["subnetId"])


def _access_points(tagged: Tagged, inputs: Object) -> Iterator[str]:
    found = tagged.aws.untyped("efs").describe_access_points(FileSystemId=inputs["fileSystemId"])
    ours = (each for each in found["AccessPoints"] if tags_of(each).get(STACK_TAG) == tagged.stack_id)
    return (each["AccessPointId"] for each in ours)


def _lifecycle_policies(tagged: Tagged, inputs: Object) -> Iterator[str]:
    found = tagged.aws.untyped("dlm").get_lifecycle_policies()["Policies"]
    return (each["PolicyId"] for each in found if each.get("Tags", {}).get(STACK_TAG) == tagged.stack_id)


FINDERS: dict[str, Callable[[Tagged, Object], Iterator[str]]] = {
    "LoadBalancer": _load_balancers,
    "TargetGroup": _target_groups,
    "Listener": _listeners,
    "Certificate": _certificates,
    "SecurityGroupIngressRule": lambda tagged, _: (
        r["SecurityGroupRuleId"] for r in tagged.security_group_rules()
    ),
    "FileSystem": _file_systems("efs"),
    "LustreFileSystem": _file_systems("fsx"),
    "MountTarget": _mount_targets,
    "AccessPoint": _access_points,
    "LifecyclePolicy": _lifecycle_policies,
    **dict.fromkeys(REPEATABLE, lambda _tagged, _inputs: iter(())),
}
