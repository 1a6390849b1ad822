"""`explain` beyond one pod on one node: admission, volumes, jobs on several nodes, and waste."""

import pytest

from gpufleet.offline.workloads.fields import field_faults
from tests.offline import workloads as w
from tests.support import KUBEFLOW, config, on_existing, places_in, with_value

P4 = config({"instanceTypes": "p4d.24xlarge", "maxSize": 4, "efa": True})
LAB = config({"maxSize": 4}, kubeflow=KUBEFLOW | {"users": [{"email": "a@example.com", "namespace": "a"}]})


def claim(modes=("ReadWriteOnce",), **fields):
    return w.thing(
        "v1",
        "PersistentVolumeClaim",
        {"accessModes": list(modes), "resources": {"requests": {"storage": "1Gi"}}, **fields},
    )


def mounting(**fields):
    return w.spec(volumes=[{"name": "data", "persistentVolumeClaim": {"claimName": "work"}}], **fields)


def storage_class(provisioner):
    return {
        "apiVersion": "storage.k8s.io/v1",
        "kind": "StorageClass",
        "metadata": {"name": "own"},
        "provisioner": provisioner,
    }


@pytest.mark.parametrize("kind", [kind for kind in w.EVERY_KIND if "List" not in kind])
def test_a_misspelt_field_is_found_at_every_depth_of_every_kind(explain, kind):
    document = w.EVERY_KIND[kind](w.spec(tolerations=[{"operator": "Exists"}]))
    free = {"labels", "matchLabels", "limits", "requests", "trialSpec"}
    holders = {p[:-1] for p in places_in(document) if isinstance(p[-1], str) and not free & set(p[-2:-1])}
    holders = [p for p in holders if not (p and str(p[-1]).endswith("ReplicaSpecs"))]
    verdicts = explain(*(with_value(document, (*place, "misspelt"), 1) for place in holders))
    assert len(holders) > 4
    assert [
        p for p, v in zip(holders, verdicts, strict=True) if "misspelt is an unknown field" not in v["notes"]
    ] == []


def test_thousands_of_unknown_fields_give_a_short_answer():
    assert len(field_faults({f"k{n}": 1 for n in range(3000)}, "v1 Pod")) == 20


@pytest.mark.parametrize(
    ("namespace", "runs", "words"),
    [
        ("a", False, "level baseline"),
        ("kubeflow", False, "level restricted"),
        (None, True, "it is refused"),
        ("default", True, ""),
    ],
)
def test_pod_security_depends_on_the_namespace(explain, namespace, runs, words):
    (verdict,) = explain(w.thing("v1", "Pod", w.spec(hostIPC=True), namespace=namespace), on=LAB)
    assert (verdict["runs"], verdict["refused"]) == (runs, not runs)
    assert words in verdict["notes"] if words else not verdict["notes"]


def test_a_missing_class_is_sure_only_in_a_cluster_that_the_stack_makes(explain):
    pod = w.thing("v1", "Pod", mounting(priorityClassName="urgent"))
    (verdict,) = explain(pod, claim(storageClassName="fast"), on=on_existing())
    assert verdict["runs"]
    assert "unless the cluster has the PriorityClass" in verdict["notes"]
    assert verdict["notChecked"] == ["that the StorageClass fast can make the claim work"]
    urgent = {
        "apiVersion": "scheduling.k8s.io/v1",
        "kind": "PriorityClass",
        "metadata": {"name": "urgent"},
        "value": 5,
    }
    assert explain(pod, claim(), urgent)[0]["runs"]


def test_what_is_not_in_the_files_is_said_to_be_unchecked(explain):
    main = w.container(
        envFrom=[{"secretRef": {"name": "token"}}, {"configMapRef": {"name": "x", "optional": True}}]
    )
    (verdict,) = explain(w.thing("v1", "Pod", mounting(containers=[main], serviceAccountName="trainer")))
    assert (verdict["runs"], verdict["warnings"]) == (True, [])
    assert verdict["notChecked"] == [
        f"that the {each} exists" for each in ("ServiceAccount trainer", "Secret token", "claim work")
    ]


@pytest.mark.parametrize(("addons", "runs"), [([], False), (["efs"], True)])
def test_a_class_needs_its_driver(explain, addons, runs):
    shared = claim(["ReadWriteMany"], storageClassName="own")
    stack = config({"maxSize": 2}, {"addons": addons})
    (verdict,) = explain(w.job_set(mounting(), 2), shared, storage_class("efs.csi.aws.com"), on=stack)
    assert verdict["runs"] is runs
    assert runs or "Add efs to gpufleet:cluster.addons" in verdict["notes"]


def test_pods_that_fit_one_node_may_share_a_claim_unless_it_is_for_one_pod(explain):
    assert explain(w.job_set(mounting(), 2), claim(), on=P4)[0]["runs"]
    assert not explain(w.job_set(mounting(), 2), claim(["ReadWriteOncePod"]), on=P4)[0]["runs"]


@pytest.mark.parametrize(
    ("document", "runs", "nodes"),
    [
        (w.ranks(6, 1), False, 0),
        (w.job(w.spec(), completionMode="Indexed", parallelism=6, completions=60), True, 4),
        (w.replicated("PyTorchJob", w.spec(), 6, elasticPolicy={"minReplicas": 2}), True, 4),
        (w.replicated("PyTorchJob", w.spec(), 6, elasticPolicy={"minReplicas": 5}), False, 0),
        (w.leader_worker_set(w.spec(), size=2, replicas=3), True, 4),
        (w.leader_worker_set(w.spec(), size=5), False, 0),
        (w.volcano_job(w.spec(), 6), False, 0),
        (w.volcano_job(w.spec(), 6, minAvailable=2), True, 4),
        (
            w.thing(
                "ray.io/v1", "RayJob", {"rayClusterSpec": w.ray_cluster(w.spec(), replicas=3, numOfHosts=2)}
            ),
            False,
            0,
        ),
        (w.thing("ray.io/v1", "RayCluster", w.ray_cluster(w.spec(), replicas=0, minReplicas=5)), True, 4),
    ],
)
def test_a_job_runs_if_the_pods_that_it_needs_at_once_fit(explain, document, runs, nodes):
    (verdict,) = explain(document, on=config({"maxSize": 4}))
    assert (verdict["runs"], verdict["nodes"].get("train", 0)) == (runs, nodes)
    assert "pods fit" in verdict["notes"]


@pytest.mark.parametrize(
    ("sizes", "can_deadlock"),
    [((4, 4), True), ((3, 3), True), ((3, 2), False), ((4,), False), ((2, 2, 2, 2), True)],
)
def test_jobs_that_can_deadlock_are_warned(explain, sizes, can_deadlock):
    verdicts = explain(*(w.ranks(size, name=f"job-{n}") for n, size in enumerate(sizes)), on=P4)
    assert all(each["runs"] and ("can deadlock" in each["notes"]) == can_deadlock for each in verdicts)


def test_a_small_pod_on_a_very_large_node_is_told_which_type_to_drop(explain):
    groups = {
        "infer": {"instanceTypes": ["g5.xlarge", "g5.2xlarge"]},
        "train": {"instanceTypes": "p5.48xlarge"},
    }
    small, large = explain(
        w.pod(w.GPU | {"cpu": 4, "memory": "16Gi"}), w.pod({"nvidia.com/gpu": 4}), on=config(groups=groups)
    )
    assert "1 of the 8 GPUs" in small["notes"]
    assert (
        "Without g5.xlarge in gpufleet:groups.infer.instanceTypes, it would run there for $1.21/h"
        in small["notes"]
    )
    assert not large["notes"]


@pytest.mark.parametrize(
    ("fields", "stalls"),
    [
        ({"replicas": 3}, True),
        ({"replicas": 2}, False),
        ({"replicas": 3, "strategy": {"type": "Recreate"}}, False),
        ({"replicas": 3, "strategy": {"rollingUpdate": {"maxUnavailable": "50%"}}}, False),
    ],
)
def test_a_rollout_needs_a_spare_gpu(explain, fields, stalls):
    (verdict,) = explain(w.controller("Deployment", w.spec(), **fields), on=config({"maxSize": 3}))
    assert ("never ends" in verdict["notes"]) == stalls


def test_a_server_needs_as_many_gpus_as_it_has_shards(explain):
    (verdict,) = explain(w.pod(containers=[w.container(args=["serve --tensor-parallel-size=4"])]))
    assert "needs 4 GPUs, and the pod asks for 1" in verdict["notes"]


def test_a_selector_for_gpu_memory_is_answered_with_the_groups_that_have_it(explain):
    rule = {"key": "nvidia.com/gpu.memory", "operator": "Gt", "values": ["40000"]}
    affinity = {
        "nodeAffinity": {
            "requiredDuringSchedulingIgnoredDuringExecution": {
                "nodeSelectorTerms": [{"matchExpressions": [rule]}]
            }
        }
    }
    groups = {"small": {"instanceTypes": "g6.xlarge"}, "large": {"instanceTypes": "g6e.xlarge"}}
    assert (
        "with gpufleet/group: large."
        in explain(w.pod(affinity=affinity), on=config(groups=groups))[0]["notes"]
    )


def test_an_inference_service_gets_kserves_defaults(explain):
    held, lazy, above, unknown = explain(
        w.inference_service(),
        w.inference_service(minReplicas=0),
        w.inference_service(requests={"cpu": 2}),
        w.inference_service(form="hugginface"),
    )
    assert held["nodes"] == lazy["nodes"] == {"train": 1}
    assert "holds its GPU all month, even with no request, and its nodes cost $588/month" in held["notes"]
    assert "all month" not in lazy["notes"]
    assert "above its limit" in above["notes"]
    assert "Did you mean huggingface?" in unknown["notes"]


def test_an_unknown_kind_is_passed_over_unless_it_may_make_pods(explain):
    quiet = w.thing("example.org/v1", "Certificate", {"dnsNames": ["example.org"]})
    doubtful = w.thing("example.org/v1", "SparkApplication", {"image": "spark"})
    assert [(each["kind"], each["runs"]) for each in explain(quiet, doubtful)] == [("SparkApplication", None)]


@pytest.mark.parametrize("kind", ["Pod", "Job", "CronJob", "StatefulSet", "Notebook", "Workflow"])
def test_an_ordinary_workload_gets_no_warning(explain, kind):
    assert [each["notes"] for each in explain(w.EVERY_KIND[kind](w.spec()), on=LAB)] == [""]
