"""TrainJobs' pods run outside the mesh, behind a NetworkPolicy."""

import pytest
import yaml

from gpufleet.addons.kubeflow.upstream import find
from gpufleet.base import pins
from gpufleet.fleet.pod import LabelSelector
from tests.support import objects_of


def selects(selector, labels):
    return LabelSelector.model_validate(selector).selects(labels)


@pytest.fixture
def policy(releases):
    return find(objects_of(releases), "NetworkPolicy/students/*")["spec"]


def test_every_pod_of_every_runtime_refuses_the_sidecar_and_is_under_the_policy(releases, policy):
    runtimes = [o for o in objects_of(releases) if o["kind"] == "ClusterTrainingRuntime"]
    assert {runtime["metadata"]["name"] for runtime in runtimes} == pins.TRAINING_RUNTIMES.keys()
    for runtime in runtimes:
        for job in runtime["spec"]["template"]["spec"]["replicatedJobs"]:
            labels = job["template"]["spec"]["template"]["metadata"]["labels"]
            assert labels["sidecar.istio.io/inject"] == "false"
            assert selects(policy["podSelector"], labels)
            assert not selects(policy["podSelector"], labels | {"sidecar.istio.io/inject": "true"})


def test_the_policy_leaves_other_pods_and_outgoing_calls_alone(policy):
    assert policy["policyTypes"] == ["Ingress"]
    assert not selects(policy["podSelector"], {"notebook-name": "mine"})
    assert not selects(policy["podSelector"], {"sidecar.istio.io/inject": "false"})


def test_the_policy_admits_every_namespace_but_those_of_other_users(releases, policy):
    objects = objects_of(releases)
    ((own, others),) = (rule["from"] for rule in policy["ingress"])
    assert own == {"podSelector": {}}
    # The labels that upstream's Profile controller gives to each user's namespace.
    (text,) = find(objects, "ConfigMap/kubeflow/*namespace-labels*")["data"].values()
    assert not selects(others["namespaceSelector"], yaml.safe_load(text))
    for name in ("kubeflow", "kubeflow-system", "istio-system"):
        assert selects(others["namespaceSelector"], find(objects, f"Namespace/{name}")["metadata"]["labels"])


def test_without_trainer_a_users_namespace_has_no_policy(releases_for):
    objects = objects_of(releases_for(apps=["notebooks"]))
    assert "NetworkPolicy" not in {o["kind"] for o in objects if o["metadata"].get("namespace") == "students"}
