"""`gpufleet export kfp`: Python that puts a pipeline's step on each group."""

import json

from gpufleet import pins
from gpufleet.config.scheduling import GPU_RESOURCE, GROUP_LABEL
from gpufleet.model.fleet import Fleet
from gpufleet.model.node import NodeModel
from gpufleet.model.placement import offered_groups, summary, tolerations

HEADER = f"""\
# Written by `gpufleet export kfp`. Other versions of the SDK may drop a step's GPU in silence:
#   pip install kfp=={pins.KFP_SDK} kfp-kubernetes=={pins.KFP_SDK}
from kfp import kubernetes
"""


def pipeline_lines(fleet: Fleet) -> str:
    return "\n\n".join([HEADER, *(_function(fleet, node) for node in offered_groups(fleet))])


def _function(fleet: Fleet, node: NodeModel) -> str:
    is_volta = any(kind.gpu.generation == "Volta" for kind in node.types)
    keywords = (
        ", ".join(f"{key}={json.dumps(v)}" for key, v in each.items()) for each in tolerations(node.taints)
    )
    body = [
        f'"""{summary(fleet, node)}.{" Needs CUDA 12." if is_volta else ""}"""',
        f'task.set_accelerator_type("{GPU_RESOURCE}").set_accelerator_limit(gpus)',
        f'kubernetes.add_node_selector(task, "{GROUP_LABEL}", "{node.group}")',
        *(f"kubernetes.add_toleration(task, {each})" for each in keywords),
        "return task",
    ]
    return f"def on_{node.group.replace('-', '_')}(task, gpus=1):\n" + "".join(
        f"    {line}\n" for line in body
    )
