"""The install order, read from the dependencies that the program gives Pulumi."""

import pytest

from gpufleet.base.manifests import object_id
from gpufleet.stackfile.settings import read_stack_file
from tests.components.program import deploy
from tests.support import EVERYTHING, objects_of

WORKLOADS = ("DaemonSet", "Deployment", "StatefulSet", "Job")


class Order:
    def __init__(self, releases, made):
        self.releases, self._made = releases, made
        self.objects = objects_of(releases)
        self.namespaces = {o["metadata"]["name"]: o for o in self.objects if o["kind"] == "Namespace"}
        self.definitions = {
            (o["spec"]["group"], o["spec"]["names"]["kind"]): o
            for o in self.objects
            if o["kind"] == "CustomResourceDefinition"
        }

    def each(self):
        return [(self._helm(release), o) for release in self.releases for o in release.objects]

    def has(self, helm, needed):
        """Helm itself makes a release's Namespaces first, but does not wait for its CRDs."""
        (holder,) = (
            self._helm(release) for release in self.releases if any(o is needed for o in release.objects)
        )
        return self._made.comes_after(helm, holder) or (holder is helm and needed["kind"] == "Namespace")

    def is_gated(self, helm, configuration):
        gate = self._made.one(
            f"{configuration['kind']}Patch", f"kubeflow-{configuration['metadata']['name']}"
        )
        waits = gate.inputs["metadata"]["annotations"]["pulumi.com/waitFor"].count("caBundle")
        return waits == len(configuration["webhooks"]) and self._made.comes_after(helm, gate)

    def intercepting(self, group, plural, labels, namespace):
        around = self.namespaces.get(namespace, {"metadata": {}})["metadata"].get("labels", {})
        return [
            configuration
            for release in self.releases
            for configuration in release.webhooks
            for webhook in configuration["webhooks"]
            if webhook.get("failurePolicy") != "Ignore"
            and any(
                group in r["apiGroups"] and {plural, "*", "*/*"} & {*r["resources"]} for r in webhook["rules"]
            )
            and selects(webhook.get("objectSelector", {}), labels)
            and selects(webhook.get("namespaceSelector", {}), around)
        ]

    def _helm(self, release):
        (found,) = (r for r in self._made.all("Release") if r.request.name == f"fleet-{release.name}")
        return found


def selects(selector, labels):
    def holds(rule):
        found = labels.get(rule["key"]) in rule["values"] if "values" in rule else rule["key"] in labels
        return found == (rule["operator"] in ("In", "Exists"))

    return selector.get("matchLabels", {}).items() <= labels.items() and all(
        map(holds, selector.get("matchExpressions", ()))
    )


@pytest.fixture(scope="module", params=[None, ["notebooks", "pipelines"], ["trainer"], []], ids=str)
def order(request, releases_for):
    keys = {} if request.param is None else {"apps": request.param}
    values = dict(read_stack_file(EVERYTHING).values)
    values["gpufleet:kubeflow"] |= keys
    return Order(releases_for(**keys), deploy(values))


def test_nothing_precedes_its_namespace_or_its_definition(order):
    for helm, manifest in order.each():
        if (namespace := manifest["metadata"].get("namespace", "kube-system")) != "kube-system":
            assert order.has(helm, order.namespaces[namespace]), object_id(manifest)
        group = manifest["apiVersion"].rpartition("/")[0]
        if "." in group and not group.endswith(".k8s.io"):
            assert order.has(helm, order.definitions[group, manifest["kind"]]), object_id(manifest)


def test_nothing_precedes_a_webhook_that_intercepts_it(order):
    checked = set()
    for helm, manifest in order.each():
        group, metadata = manifest["apiVersion"].rpartition("/")[0], manifest["metadata"]
        definition = order.definitions.get((group, manifest["kind"]))
        plural = definition["spec"]["names"]["plural"] if definition else manifest["kind"].lower() + "s"
        for configuration in order.intercepting(
            group, plural, metadata.get("labels", {}), metadata.get("namespace")
        ):
            assert order.is_gated(helm, configuration), object_id(manifest)
            checked.add(manifest["kind"])
    assert {"Certificate", "ClusterIssuer"} <= checked


def test_no_pod_can_start_without_its_sidecar(order):
    injected = []
    for helm, manifest in order.each():
        if manifest["kind"] in WORKLOADS:
            labels = manifest["spec"]["template"]["metadata"]["labels"]
            for configuration in order.intercepting("", "pods", labels, manifest["metadata"]["namespace"]):
                assert order.is_gated(helm, configuration), object_id(manifest)
                injected.append(manifest["metadata"]["name"])
    assert "dashboard" in injected
