"""Reaches an EKS cluster's API server as an AWS identity."""

import base64

from gpufleet.clients.aws import Aws, AwsError, Object
from gpufleet.clients.kubernetes import ClusterApi


def eks_api(aws: Aws, cluster: Object) -> ClusterApi:
    """Connects to a cluster that EKS has described. Raises `AwsError`."""
    name = cluster["name"]
    if not cluster.get("endpoint"):
        raise AwsError(f"the cluster {name} is still being made.")
    sts = aws.new_sts()
    sts.meta.events.register(
        "before-sign.sts.GetCallerIdentity",
        lambda request, **_: request.headers.add_header("x-k8s-aws-id", name),
    )

    def token() -> str:
        """Makes the same token as `aws eks get-token`."""
        url = sts.generate_presigned_url("get_caller_identity", ExpiresIn=60, HttpMethod="GET")
        return "k8s-aws-v1." + base64.urlsafe_b64encode(url.encode()).decode().rstrip("=")

    return ClusterApi.of_eks(cluster["endpoint"], cluster["certificateAuthority"]["data"], token)
