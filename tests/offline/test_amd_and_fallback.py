"""AMD's GPUs on a kubeconfig cluster, and the pipeline helper that falls back from spot."""

import runpy

from kfp import compiler, dsl

from gpufleet.offline.render import rendered_files
from tests.offline.workloads import pod
from tests.support import config, errors_of, fleet_of, on_laptop

AMD = on_laptop({"accelerators": ["amd"]})


@dsl.container_component
def train():
    return dsl.ContainerSpec(image="example.org/work:1")


def compiled(run, save, values, helper):
    """A pipeline of one step, placed by an exported helper and compiled by the real SDK."""
    module = runpy.run_path(
        str(save("groups.py", run("export", "kfp", "-f", save("stack.yaml", {"config": values})).stdout))
    )

    @dsl.pipeline
    def pipeline():
        module[helper](train())

    compiler.Compiler().compile(pipeline, str(path := save("compiled.yaml", "")))
    return path.read_text()


def test_a_step_can_prefer_spot_and_fall_back(run, save, explain):
    twin = {"instanceTypes": "g5.xlarge"}
    groups = {
        "infer": twin | {"taints": "team=a:NoSchedule"},
        "infer-spot": twin | {"capacity": "spot"},
        "other": {"instanceTypes": "g4dn.xlarge"},
    }
    (verdict,) = explain(
        compiled(run, save, config(groups=groups), "prefer_infer_spot"), on=config(groups=groups)
    )
    assert (verdict["groups"], verdict["nodes"]) == (["infer-spot", "infer"], {"infer-spot": 1})


def test_amd_gets_its_plugin_and_its_resource(run, save, explain):
    plugins = rendered_files(fleet_of(AMD), [])["manifests/device-plugin.yaml"]
    assert "rocm/k8s-device-plugin" in plugins and "nvidia" not in plugins
    assert explain(compiled(run, save, AMD, "on_amd"), on=AMD)[0]["runs"]
    assert "Add nvidia to gpufleet:cluster.accelerators" in explain(pod(), on=AMD)[0]["notes"]
    assert "Add amd to" in explain(pod({"amd.com/gpu": 1}), on=on_laptop())[0]["notes"]


def test_an_amd_group_on_aws_is_refused_with_the_reason():
    group, spec = (
        {"instanceTypes": "g4ad.xlarge"},
        {"vcpus": 4, "memoryMiB": 16384, "maxPods": 8, "gpus": 1, "gpuName": "V520", "gpuMemoryMiB": 8192},
    )
    for values in (config(group), config(group, instanceSpecs={"g4ad.xlarge": spec})):
        assert "ROCm supports" in errors_of(values)[0]
    assert "goes with `kubeconfig`" in errors_of(config(cluster={"accelerators": "amd"}))[0]
