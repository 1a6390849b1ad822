"""cert-manager and istiod, as far as an install waits for them: Certificates, `caBundle`s, Istio's root."""

import base64
import time

from gpufleet.base.manifests import holds
from gpufleet.sandbox.kube import Object, annotations, labels, place
from gpufleet.sandbox.standins.authority import issue, root_certificate
from gpufleet.sandbox.standins.world import World

# Long enough that an install which does not wait for a caBundle is sure to run into its absence.
BUNDLE_SECONDS = 10
ISSUE_SECONDS = 2
WEBHOOK_KINDS = ("mutatingwebhookconfigurations", "validatingwebhookconfigurations")
ISTIO_ROOT = "istio-ca-root-cert"


class Certificates:
    def __init__(self) -> None:
        self._since: dict[str, float] = {}
        self._rooted: set[str] = set()

    def step(self, world: World) -> None:
        for kind in WEBHOOK_KINDS:
            for configuration in world.kube.all(kind):
                self._inject(world, kind, configuration)
        if world.running("cert-manager-controller"):
            for certificate in world.kube.all("certificates"):
                self._issue(world, certificate)
        if world.running("pilot"):
            self._publish_istio_root(world)

    def _has_waited(self, target: Object, seconds: int) -> bool:
        return time.time() - self._since.setdefault(target["metadata"]["uid"], time.time()) > seconds

    def _inject(self, world: World, kind: str, configuration: Object) -> None:
        webhooks = configuration.get("webhooks", ())
        if all(webhook["clientConfig"].get("caBundle") for webhook in webhooks):
            return
        if _can_be_injected(world, configuration) and self._has_waited(configuration, BUNDLE_SECONDS):
            for webhook in webhooks:
                webhook["clientConfig"]["caBundle"] = base64.b64encode(root_certificate()).decode()
            world.kube.patch(kind, configuration, {"webhooks": webhooks})

    def _issue(self, world: World, certificate: Object) -> None:
        namespace, _ = place(certificate)
        spec = certificate["spec"]
        kind = spec["issuerRef"].get("kind", "Issuer").lower() + "s"
        if holds(certificate, "Ready") or not self._has_waited(certificate, ISSUE_SECONDS):
            return
        if world.kube.get(kind, namespace if kind == "issuers" else "", spec["issuerRef"]["name"]):
            metadata = {"name": spec["secretName"], "namespace": namespace}
            files = issue(spec.get("dnsNames", ()))
            data = {name: base64.b64encode(content).decode() for name, content in files.items()}
            world.kube.apply({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": data})
            ready = {"type": "Ready", "status": "True"}
            world.kube.patch("certificates", certificate, {"status": {"conditions": [ready]}})

    def _publish_istio_root(self, world: World) -> None:
        for namespace in world.kube.all("namespaces"):
            if namespace["metadata"]["uid"] not in self._rooted and namespace["status"]["phase"] == "Active":
                metadata = {"name": ISTIO_ROOT, "namespace": namespace["metadata"]["name"]}
                world.kube.apply({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata})
                self._rooted.add(namespace["metadata"]["uid"])


def _can_be_injected(world: World, configuration: Object) -> bool:
    """Its server must run. That server writes the bundle itself, unless it has asked cert-manager to."""
    notes = annotations(configuration)
    if any(key.startswith("cert-manager.io/inject-") for key in notes) and not world.running(
        "cert-manager-cainjector"
    ):
        return False
    if source := notes.get("cert-manager.io/inject-ca-from"):
        namespace, _, name = source.partition("/")
        if not holds(world.kube.get("certificates", namespace, name) or {}, "Ready"):
            return False
    return all(_is_served(world, webhook["clientConfig"]["service"]) for webhook in configuration["webhooks"])


def _is_served(world: World, reference: Object) -> bool:
    service = world.kube.get("services", reference["namespace"], reference["name"])
    return service is not None and any(
        place(pod)[0] == reference["namespace"]
        and service["spec"]["selector"].items() <= labels(pod).items()
        and holds(pod, "Ready")
        for pod in world.pods
    )
