"""What Kubeflow's own programs make of our settings, since no container runs in the tests."""

import runpy

import yaml
from kfp import compiler, dsl


def form_in(objects):
    (found,) = (
        o for o in objects if o["kind"] == "ConfigMap" and "spawner_ui_config.yaml" in o.get("data", ())
    )
    return yaml.safe_load(found["data"]["spawner_ui_config.yaml"])["spawnerFormDefaults"]


def notebook_from(form, name, namespace, gpus=0, group=None):
    """As the web app's backend builds it from the defaults, with this group picked in both menus."""
    memory = float(form["memory"]["value"].removesuffix("Gi"))
    limits = {"memory": f"{memory * float(form['memory']['limitFactor'])}Gi"}
    limits |= {form["gpus"]["value"]["vendor"]: str(gpus)} if gpus else {}
    requests = {"cpu": form["cpu"]["value"], "memory": form["memory"]["value"]}
    container = {
        "name": name,
        "image": form["image"]["value"],
        "resources": {"requests": requests, "limits": limits},
    }
    pod = {"serviceAccountName": "default-editor", "containers": [container]}
    for menu, key, field in (
        ("affinityConfig", "configKey", "affinity"),
        ("tolerationGroup", "groupKey", "tolerations"),
    ):
        for option in form[menu]["options"]:
            if option[key] == group:
                pod[field] = option[field]
    labels = dict.fromkeys(form["configurations"]["value"], "true")
    metadata = {"name": name, "namespace": namespace, "labels": labels}
    return {
        "apiVersion": "kubeflow.org/v1",
        "kind": "Notebook",
        "metadata": metadata,
        "spec": {"template": {"spec": pod}},
    }


def compiled(pipeline, folder):
    """The pipeline's spec and its Kubernetes settings, from the real SDK."""
    compiler.Compiler().compile(pipeline, str(folder / "pipeline.yaml"))
    return list(yaml.safe_load_all((folder / "pipeline.yaml").read_text()))


def step_pod(documents):
    """The limits and the scheduling fields that the driver gives the only step's pod."""
    spec, platform = documents
    (executor,) = spec["deploymentSpec"]["executors"].values()
    (settings,) = platform["platforms"]["kubernetes"]["deploymentSpec"]["executors"].values()
    accelerator = executor["container"]["resources"]["accelerator"]
    scheduling = {"nodeSelector": settings["nodeSelector"]["labels"], "tolerations": settings["tolerations"]}
    return {accelerator["resourceType"]: accelerator["resourceCount"]}, scheduling


def step_on(group, exported, folder):
    """Compiles a step that is placed with the lines of `gpufleet export kfp`."""
    (folder / "gpu_groups.py").write_text(exported)
    place = runpy.run_path(str(folder / "gpu_groups.py"))[f"on_{group.replace('-', '_')}"]

    @dsl.container_component
    def work():
        return dsl.ContainerSpec(image="example.org/workload:1")

    @dsl.pipeline(name="placed")
    def pipeline():
        place(work())

    return step_pod(compiled(pipeline, folder))
