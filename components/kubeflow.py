"""Kubeflow, as staged Helm releases of generated charts."""

import base64
import copy
import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pulumi
import pulumi_kubernetes as k8s

from gpufleet.kubeflow.chart import chart_values, write_chart
from gpufleet.kubeflow.credentials import LOGIN_CREDENTIALS, Generated, PasswordHash, Secret, Value
from gpufleet.kubeflow.releases import Release
from gpufleet.manifests.objects import Manifest, annotate

from ._kubernetes import Target, make_object
from .passwords import Passwords, PasswordsArgs

# A chart's path is an input of its release, so it must be the same on every machine.
CHARTS = Path(".gpufleet/charts")
# Upstream allows ten minutes for the pipeline servers, which restart until their database is up.
TIMEOUT_SECONDS = 900


@dataclass(frozen=True)
class KubeflowArgs:
    """`after` is what Kubeflow's pods need: storage, and an autoscaler to make room for them."""

    releases: Sequence[Release]
    users: Sequence[str]
    database_passwords: Passwords
    target: Target
    after: Sequence[pulumi.Resource]


class Kubeflow(pulumi.ComponentResource):
    passwords: dict[str, pulumi.Output[str]]

    def __init__(self, name: str, args: KubeflowArgs, opts: pulumi.ResourceOptions | None = None) -> None:
        super().__init__("gpufleet:index:Kubeflow", name, None, opts)
        self._prefix, self._target = name, args.target
        names = [*(credential.name for credential in LOGIN_CREDENTIALS), *args.users]
        logins = Passwords(name, PasswordsArgs(names), pulumi.ResourceOptions(parent=self))
        self._random = logins.by_name | args.database_passwords.by_name
        self.passwords = {email: self._random[email].result for email in args.users}

        ready: dict[str, list[pulumi.Resource]] = {}
        for release in args.releases:
            after = [resource for earlier in release.after for resource in ready[earlier]] or list(args.after)
            secrets = [self._secret(secret, after) for secret in release.secrets]
            helm = self._release(release, [*after, *secrets])
            ready[release.name] = [helm, *(self._gate(webhook, helm) for webhook in release.webhooks)]
        self.register_outputs({})

    def _value(self, value: Value) -> pulumi.Output[str]:
        match value:
            case Generated(name):
                return self._random[name].result
            case PasswordHash(email):
                return self._random[email].bcrypt_hash
            case _:
                return pulumi.Output.from_input(value)

    def _secret(self, secret: Secret, after: Sequence[pulumi.Resource]) -> pulumi.Resource:
        # `data`, since a key that is dropped from `stringData` stays in the Secret.
        data = {
            key: self._value(value).apply(lambda text: base64.b64encode(text.encode()).decode())
            for key, value in secret.values.items()
        }
        return k8s.core.v1.Secret(
            f"{self._prefix}-{secret.key}",
            metadata=k8s.meta.v1.ObjectMetaArgs(**secret.metadata),
            data=data,
            opts=self._target.options(self, after),
        )

    def _release(self, release: Release, after: Sequence[pulumi.Resource]) -> pulumi.Resource:
        chart = CHARTS / pulumi.get_stack() / release.name
        write_chart(release, chart)
        return k8s.helm.v3.Release(
            f"{self._prefix}-{release.name.removeprefix('kubeflow-')}",
            name=release.name,
            namespace="kube-system",
            chart=f"./{chart.as_posix()}",
            values=chart_values(release),
            timeout=TIMEOUT_SECONDS,
            max_history=3,
            opts=self._target.options(self, after),
        )

    def _gate(self, configuration: Manifest, server: pulumi.Resource) -> pulumi.Resource:
        """A webhook configuration, which counts as made only once the API server can trust its server."""
        manifest = copy.deepcopy(configuration)
        count = len(manifest["webhooks"])
        bundles = [f"jsonpath={{.webhooks[{index}].clientConfig.caBundle}}" for index in range(count)]
        annotate(manifest, "pulumi.com/waitFor", json.dumps(bundles))
        return make_object(self._prefix, manifest, self._target.options(self, [server]))
