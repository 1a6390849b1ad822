"""The stack's own cluster, as the program finds it before a run."""

import base64
import json
import ssl
import urllib.error
import urllib.request
from dataclasses import dataclass, field
from typing import Any

import pulumi
import pulumi_aws as aws

from gpufleet.manifests.objects import Manifest


@dataclass(frozen=True)
class ClusterApi:
    """A failed call raises `OSError`."""

    endpoint: str
    certificate_authority: str
    token: str = field(repr=False)

    @classmethod
    def of(cls, name: str, opts: pulumi.InvokeOptions) -> "ClusterApi":
        """Asks the AWS provider, so that its settings decide who calls."""
        try:
            cluster = aws.eks.get_cluster(name=name, opts=opts)
            token = aws.eks.get_cluster_auth(name=name, opts=opts).token
        except Exception as error:  # a failed look-up raises nothing more exact
            raise OSError(str(error)) from None
        certificate = base64.b64decode(cluster.certificate_authorities[0].data).decode()
        return cls(cluster.endpoint, certificate, token)

    def items(self, path: str) -> list[Manifest]:
        """Empty too for a kind that the cluster does not know."""
        try:
            return list(self._call("GET", path)["items"])
        except urllib.error.HTTPError as error:
            if error.code != 404:
                raise
            return []

    def replace(self, path: str, manifest: Manifest) -> None:
        self._call("PUT", path, json.dumps(manifest).encode())

    def _call(self, method: str, path: str, body: bytes | None = None) -> Any:
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": "application/json"}
        request = urllib.request.Request(self.endpoint + path, body, headers, method=method)
        context = ssl.create_default_context(cadata=self.certificate_authority)
        with urllib.request.urlopen(request, timeout=20, context=context) as response:
            return json.load(response)
