"""Writes gpufleet/offline/workloads/fields.json: the fields of each kind that `explain` reads.

They come from upstream's own schemas. FOLDER holds a git clone of each repository below, as OWNER+NAME.
`gpufleet.offline.workloads.fields` describes the format.
"""

import argparse
import json
import subprocess
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

import yaml

from gpufleet.base import pins

OUTPUT = Path(__file__).parents[1] / "gpufleet/offline/workloads/fields.json"
Source = tuple[str, str, str]

KUBERNETES = ("kubernetes-client/python", "v36.0.3", "kubernetes/swagger.json.unprocessed")
ARGO = ("argoproj/argo-workflows", "v3.7.3", "api/jsonschema/schema.json")
KATIB = ("kubeflow/katib", "v0.19.0", "pkg/apis/v1beta1/swagger.json")
HUB = ("jupyterhub/zero-to-jupyterhub-k8s", "4.4.0", "jupyterhub/values.schema.yaml")
CRDS = [
    *(
        ("ray-project/kuberay", "v1.7.0", f"ray-operator/config/crd/bases/ray.io_ray{plural}.yaml")
        for plural in ("clusters", "jobs", "services")
    ),
    ("kubernetes-sigs/lws", "v0.10.0", "config/crd/bases/leaderworkerset.x-k8s.io_leaderworkersets.yaml"),
    ("volcano-sh/volcano", "v1.15.1", "config/crd/volcano/bases/batch.volcano.sh_jobs.yaml"),
    *(
        ("kubeflow/trainer", "v1.9.4", f"manifests/base/crds/kubeflow.org_{plural}.yaml")
        for plural in ("pytorchjobs", "tfjobs", "mpijobs")
    ),
    ("kubeflow/mpi-operator", "v0.8.0", "manifests/base/kubeflow.org_mpijobs.yaml"),
]
_APPS = f"{pins.KUBEFLOW_ARCHIVE.name}/applications"
# These are in Kubeflow's source, which the tests use too.
INSTALLED_CRDS = [
    "jobset/config/components/crd/bases/jobset.x-k8s.io_jobsets.yaml",
    "kserve/config/crd/full/serving.kserve.io_inferenceservices.yaml",
    f"{_APPS}/trainer/upstream/base/crds/trainer.kubeflow.org_trainjobs.yaml",
    f"{_APPS}/notebooks-v1/upstream/notebook-controller/crd/bases/kubeflow.org_notebooks.yaml",
]
BUILT_IN = {
    "v1": ("core.v1", "Pod", "PodSpec", "Container", "PersistentVolumeClaim", "ReplicationController"),
    "apps/v1": ("apps.v1", "Deployment", "ReplicaSet", "StatefulSet", "DaemonSet"),
    "batch/v1": ("batch.v1", "Job", "CronJob"),
}
METADATA = "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta"


class Shapes:
    """Numbers each distinct shape, so that the many copies of a pod's spec are stored once."""

    def __init__(self) -> None:
        self.numbers: dict[str, int] = {}

    def add(self, shape: Any) -> int:
        return self.numbers.setdefault(json.dumps(shape, sort_keys=True), len(self.numbers))

    def of_schema(self, schema: Any, definitions: dict[str, Any], within: tuple[str, ...] = ()) -> Any:
        if not isinstance(schema, dict):
            return None
        if name := schema.get("$ref", "").rpartition("/")[2]:
            is_free = name in within or name.endswith(("Quantity", "IntOrString", "Time", "AnyString"))
            return None if is_free else self.of_schema(definitions.get(name), definitions, (*within, name))
        if schema.get("type") == "array":
            return self.add([self.of_schema(schema.get("items"), definitions, within)])
        if schema.get("type") in ("string", "integer", "boolean"):
            return None if "x-kubernetes-int-or-string" in schema else schema["type"]
        fields = {k: self.of_schema(v, definitions, within) for k, v in schema.get("properties", {}).items()}
        others = schema.get("additionalProperties") or schema.get("x-kubernetes-preserve-unknown-fields")
        if others or "patternProperties" in schema:
            fields["*"] = self.of_schema(others, definitions, within)
        return self.add(fields) if fields else None

    def of_message(self, message: Any, within: tuple[str, ...] = ()) -> Any:
        """For a protobuf message, whose fields JSON may spell in two ways."""
        if message is None or message.full_name in within or message.full_name.startswith("google."):
            return None
        fields: dict[str, Any] = {}
        for field in message.fields:
            inner, deeper = field.message_type, (*within, message.full_name)
            if inner and inner.GetOptions().map_entry:
                shape = self.add({"*": self.of_message(inner.fields_by_name["value"].message_type, deeper)})
            else:
                shape = self.of_message(inner, deeper)
                shape = self.add([shape]) if field.is_repeated else shape
            fields |= {field.name: shape, field.json_name: shape}
        return self.add(fields)


def read(folder: Path, source: Source) -> Any:
    repository, tag, path = source
    clone = folder / repository.replace("/", "+")
    text = subprocess.check_output(["git", "-C", clone, "show", f"{tag}:{path}"])
    return json.loads(text) if ".json" in path else yaml.load(text, yaml.CSafeLoader)


def schemas(folder: Path, kubeflow: Path) -> Iterator[tuple[str, Any, dict[str, Any]]]:
    """Yields each kind's name, its schema, and the definitions that the schema refers to."""
    core = read(folder, KUBERNETES)["definitions"]
    for version, (package, *kinds) in BUILT_IN.items():
        yield from ((f"{version} {kind}", core[f"io.k8s.api.{package}.{kind}"], core) for kind in kinds)
    argo = read(folder, ARGO)["definitions"]
    for kind in ("Workflow", "WorkflowTemplate", "CronWorkflow"):
        yield f"argoproj.io/v1alpha1 {kind}", argo[f"io.argoproj.workflow.v1alpha1.{kind}"], argo
    katib = read(folder, KATIB)["definitions"]
    yield (
        "kubeflow.org/v1beta1 Experiment",
        katib["v1beta1.Experiment"],
        katib | {"v1.ObjectMeta": core[METADATA]},
    )
    yield "JupyterHub singleuser", read(folder, HUB)["properties"]["singleuser"], {}
    installed = (yaml.load((kubeflow / path).read_bytes(), yaml.CSafeLoader) for path in INSTALLED_CRDS)
    for crd in (*(read(folder, source)["spec"] for source in CRDS), *(each["spec"] for each in installed)):
        for version in crd["versions"]:
            schema = version["schema"]["openAPIV3Schema"]
            schema["properties"] |= {"metadata": core[METADATA], "status": {}}
            yield f"{crd['group']}/{version['name']} {crd['names']['kind']}", schema, core


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("kubeflow", type=Path, help="Kubeflow's source, as for GPUFLEET_KUBEFLOW_SOURCE")
    arguments, shapes = parser.parse_args(), Shapes()
    kinds = {
        name: shapes.of_schema(schema, others)
        for name, schema, others in schemas(arguments.folder, arguments.kubeflow)
    }
    # These three have no schema file, so their fields come from the packages in requirements-dev.txt.
    pipeline = import_module("kfp.pipeline_spec.pipeline_spec_pb2").PipelineDeploymentConfig.ExecutorSpec
    platform = import_module("kfp.kubernetes.kubernetes_executor_config_pb2").KubernetesExecutorConfig
    kinds["pipeline executor"] = shapes.of_message(pipeline.DESCRIPTOR)
    kinds["pipeline platform"] = shapes.of_message(platform.DESCRIPTOR)
    spawner = import_module("kubespawner").KubeSpawner
    kinds["JupyterHub KubeSpawner"] = shapes.add(dict.fromkeys(spawner.class_trait_names()))
    rows = ",\n".join(json.dumps(json.loads(shape), separators=(",", ":")) for shape in shapes.numbers)
    OUTPUT.write_text(f'{{"kinds": {json.dumps(kinds, indent=0)},\n"shapes": [\n{rows}\n]}}\n')


if __name__ == "__main__":
    main()
