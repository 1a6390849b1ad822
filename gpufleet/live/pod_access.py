"""How `explain --pod` reaches the stack's cluster: through AWS, or else with kubectl's settings."""

import re

from gpufleet.live.aws import AwsError
from gpufleet.live.cluster_api import ClusterApi
from gpufleet.live.credentials import LoginError
from gpufleet.live.ownership import OtherCluster
from gpufleet.live.reach import as_kubectl, is_in_pod, kubectl_cluster
from gpufleet.live.site import Site
from gpufleet.live.snapshot import Snapshot
from gpufleet.model.fleet import Fleet
from gpufleet.problems import UserError

# What `aws eks update-kubeconfig` and eksctl call a cluster in a kubeconfig.
_EKS_NAMES = (
    r"arn:[\w-]+:eks:(?P<region>[\w-]+):(?P<account>\d+):cluster/(?P<name>.+)",
    r"(?P<name>.+)\.(?P<region>[\w-]+)\.eksctl\.io",
)


def look_for_pod(site: Site, context: str | None) -> tuple[Snapshot, ClusterApi]:
    """A snapshot of the stack, and its cluster. Raises `OSError`."""
    try:
        cluster = site.cluster
    except OtherCluster:
        raise
    except (AwsError, LoginError) as error:
        return _without_aws(site, context, str(error))
    if context:
        endpoint, cluster = cluster.endpoint, as_kubectl(context_name=context)
        if cluster.endpoint.lower().rstrip("/") != endpoint.lower().rstrip("/"):
            raise UserError(
                f"the context {context} leads to {kubectl_cluster(context)} at {cluster.endpoint}, but the "
                f"stack's cluster is {site.fleet.stack.cluster.name} at {endpoint}. Leave out --context."
            )
    return Snapshot(site.fleet, site.aws, cluster), cluster


def _without_aws(site: Site, context: str | None, reason: str) -> tuple[Snapshot, ClusterApi]:
    try:
        doubt = _check_kubectl(site.fleet, context)
        cluster = as_kubectl(context_name=context)
    except (OSError, UserError) as error:
        raise UserError(f"{error}\nAWS did not lead to the cluster either: {reason}") from None
    snapshot = Snapshot(site.fleet, site.aws, cluster, {"the cluster": doubt} if doubt else {})
    snapshot.leave_out_aws(reason)
    return snapshot, cluster


def _check_kubectl(fleet: Fleet, context: str | None) -> str | None:
    """Raises `UserError` if kubectl leads to another cluster. Returns the doubt, if that cannot be told."""
    name, region = fleet.stack.cluster.name, fleet.stack.region
    if not context and is_in_pod():
        return f"this pod's own cluster is taken to be {name}."
    theirs = kubectl_cluster(context)
    if named := next(filter(None, (re.fullmatch(pattern, theirs) for pattern in _EKS_NAMES)), None):
        ours = {"name": name, "region": region, "account": fleet.login.account}
        if all(ours[part] in (None, value) for part, value in named.groupdict().items()):
            return None
    elif theirs == name:
        return None
    elif context:
        return f"the cluster {theirs} of the context {context} is taken to be {name}."
    account = f", account {fleet.login.account}" if fleet.login.account else ""
    raise UserError(
        f"kubectl leads to the cluster {theirs}, but the stack's cluster is {name} in {region}{account}. "
        "Name the context of the stack's cluster with --context."
    )
