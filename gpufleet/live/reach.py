"""How the command line reaches a stack's cluster."""

import base64
import os
import ssl
from pathlib import Path

import yaml

from gpufleet.live.aws import Aws, AwsError, Object
from gpufleet.live.cluster_api import ClusterApi


def through_aws(aws: Aws, name: str) -> ClusterApi:
    """As the stack's AWS identity. Raises `AwsError`."""
    return as_aws_identity(aws, aws.call("eks", "describe_cluster", name=name)["cluster"])


def as_aws_identity(aws: Aws, cluster: Object) -> ClusterApi:
    """The same, for a cluster that EKS has already described."""
    name = cluster["name"]
    if not cluster.get("endpoint"):
        raise AwsError(f"the cluster {name} is still being made.")
    sts = aws.new_client("sts")
    sts.meta.events.register(
        "before-sign.sts.GetCallerIdentity",
        lambda request, **_: request.headers.add_header("x-k8s-aws-id", name),
    )

    def token() -> str:
        """What `aws eks get-token` makes."""
        url = sts.generate_presigned_url("get_caller_identity", ExpiresIn=60, HttpMethod="GET")
        return "k8s-aws-v1." + base64.urlsafe_b64encode(url.encode()).decode().rstrip("=")

    return ClusterApi.of_eks(cluster["endpoint"], cluster["certificateAuthority"]["data"], token)


def as_kubectl(file: str | None = None, context_name: str | None = None) -> ClusterApi:
    """By default the current context, or a pod's own service account. Raises `OSError`."""
    from kubernetes import client, config  # slow

    settings = client.Configuration()
    files = file or _kubectl_files()
    try:
        if not (file or context_name) and is_in_pod():
            config.load_incluster_config(settings)
        else:
            config.load_kube_config(files, context_name, client_configuration=settings, persist_config=False)
    except config.ConfigException as error:
        raise OSError(f"kubectl has no usable context: {error}") from None
    context = ssl.create_default_context(cafile=settings.ssl_ca_cert)
    if settings.cert_file:
        context.load_cert_chain(settings.cert_file, settings.key_file)
    return ClusterApi(
        settings.host, context, lambda: settings.auth_settings().get("BearerToken", {}).get("value", "")
    )


def is_in_pod() -> bool:
    """Whether kubectl would use a pod's service account, for lack of a kubeconfig."""
    files = _kubectl_files().split(os.pathsep)
    return "KUBERNETES_SERVICE_HOST" in os.environ and not any(map(os.path.exists, files))


def kubectl_cluster(context_name: str | None) -> str:
    """The kubeconfig's name for the cluster of a context, by default the current one. Raises `OSError`."""
    from kubernetes.config import ConfigException, kube_config  # slow

    try:
        merged = kube_config.KubeConfigMerger(_kubectl_files()).config
        if merged is None:
            raise ConfigException(f"there is no file {_kubectl_files()}")
        return str(kube_config.KubeConfigLoader(merged, context_name).current_context["context"]["cluster"])
    except (ConfigException, TypeError, yaml.YAMLError) as error:  # TypeError: the file is no map
        raise OSError(f"kubectl has no usable context: {error}") from None


def _kubectl_files() -> str:
    return os.environ.get("KUBECONFIG") or str(Path.home() / ".kube/config")
