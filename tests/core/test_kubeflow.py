"""Kubeflow's releases, built from upstream's manifests."""

import base64
import copy
import gzip
import json
import subprocess

import pytest
import yaml

from gpufleet import pins, tools
from gpufleet.config import KubeflowConfig
from gpufleet.kubeflow.chart import chart_files, chart_values, write_chart
from gpufleet.kubeflow.credentials import replace_secret
from gpufleet.kubeflow.patches import NotUpstream, patch
from gpufleet.kubeflow.releases import kubeflow_releases
from gpufleet.manifests import object_id
from tests.support import KUBEFLOW, ROOT

STOCK = (
    "pUBnBOY80SnXgjibTYM9ZWNzY2xreNGQok",
    "7d16fee92f8d11b8940b081b3f8b8acb",
    "minio123",
    "user@example.com",
)


def releases_for(**keys):
    return kubeflow_releases(KubeflowConfig(**KUBEFLOW | keys), ROOT)[0]


@pytest.fixture(scope="module")
def releases(kubeflow_source):
    return releases_for()


def everything(release):
    return [*(secret.with_placeholders() for secret in release.secrets), *release.objects, *release.webhooks]


def test_no_object_moves_between_releases(releases, golden):
    golden(
        "kubeflow-releases.txt",
        "".join(sorted(f"{r.name} {object_id(o)}\n" for r in releases for o in everything(r))),
    )


def test_each_release_fits_helms_secret_with_room_to_grow(releases):
    for release in releases:
        # Helm stores the chart's file in base64 and the rendered text, gzipped and in base64 again.
        text = chart_files(release)["objects.yaml"]
        stored = json.dumps([base64.b64encode(text.encode()).decode(), text, chart_values(release)])
        assert len(base64.b64encode(gzip.compress(stored.encode()))) < 0.8 * 2**20, release.name


def test_helm_gives_back_each_object_unchanged(releases, tmp_path):
    helm = tools.install(pins.SANDBOX_TOOLS) / "bin/helm"
    for release in releases:
        write_chart(release, tmp_path / release.name)
        text = subprocess.check_output([helm, "template", tmp_path / release.name])
        rendered = sorted(filter(None, yaml.load_all(text, yaml.CSafeLoader)), key=object_id)
        assert rendered == sorted(release.objects, key=object_id), release.name


def test_nothing_comes_before_its_namespace_or_definition(releases):
    before = {}
    for release in releases:
        before[release.name] = [o for name in release.after for o in before[name]]
        earlier = before[release.name]
        namespaces = {"kube-system", *(o["metadata"]["name"] for o in earlier if o["kind"] == "Namespace")}
        kinds = {o["spec"]["names"]["kind"] for o in earlier if o["kind"] == "CustomResourceDefinition"}
        for manifest in everything(release):
            group = manifest["apiVersion"].rpartition("/")[0]
            assert manifest["metadata"].get("namespace", "kube-system") in namespaces, object_id(manifest)
            assert "." not in group or group.endswith(".k8s.io") or manifest["kind"] in kinds, object_id(
                manifest
            )
        earlier += release.objects


def test_no_stock_credential_is_left_and_helm_holds_no_secret(releases):
    text = json.dumps(list(map(everything, releases)))
    for stock in (*STOCK, "$2y$12$", "MYSQL_ALLOW_EMPTY_PASSWORD"):
        assert stock not in text
        assert base64.b64encode(stock.encode()).decode() not in text
    assert not [o for release in releases for o in release.objects if o["kind"] == "Secret"]


def test_istio_comes_from_its_new_registry_and_nothing_is_public(releases):
    objects = [o for release in releases for o in release.objects]
    assert "registry.istio.io" not in json.dumps(objects)
    assert "docker.io/istio/pilot:" in json.dumps(objects)
    assert {o["spec"].get("type", "ClusterIP") for o in objects if o["kind"] == "Service"} == {"ClusterIP"}


def test_helm_keeps_whatever_holds_data(releases):
    kinds = ("CustomResourceDefinition", "Namespace", "PersistentVolumeClaim", "Profile")
    kept = [o for release in releases for o in release.objects if o["kind"] in kinds]
    assert {(o["kind"], o["metadata"]["annotations"]["helm.sh/resource-policy"]) for o in kept} == {
        (kind, "keep") for kind in kinds
    }


def test_a_new_user_changes_only_the_logins_and_the_users(releases):
    more = releases_for(users=["a@example.org", *KUBEFLOW["users"]])
    changed = [
        new.name for old, new in zip(releases, more, strict=True) if chart_values(old) != chart_values(new)
    ]
    assert changed == ["kubeflow-auth", "kubeflow-users"]


def test_a_missing_patch_target_or_an_unknown_secret_stops_the_build(releases):
    objects = [
        copy.deepcopy(o) for release in releases for o in release.objects if o["metadata"]["name"] != "mysql"
    ]
    with pytest.raises(NotUpstream, match="Deployment/kubeflow/mysql"):
        patch(objects, [])
    with pytest.raises(NotUpstream, match="Secret/kubeflow/new"):
        replace_secret({"kind": "Secret", "metadata": {"name": "new", "namespace": "kubeflow"}}, [])
