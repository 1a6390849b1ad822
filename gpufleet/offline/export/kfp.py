"""`gpufleet export kfp`: Python that puts a pipeline's step on each group."""

import json

from gpufleet.base import pins
from gpufleet.base.labels import GROUP_LABEL
from gpufleet.fleet.fleet import Fleet
from gpufleet.fleet.node import NodeModel
from gpufleet.fleet.placement import offered_groups, summary, tolerations

HEADER = f"""\
# Written by `gpufleet export kfp`. Other versions of the SDK may drop a step's GPU in silence:
#   pip install kfp=={pins.KFP_SDK} kfp-kubernetes=={pins.KFP_SDK}
from kfp import kubernetes
"""


def pipeline_lines(fleet: Fleet) -> str:
    """A Python module with one function for each group."""
    return "\n\n".join([HEADER, *(_function(fleet, node) for node in offered_groups(fleet))])


def _function(fleet: Fleet, node: NodeModel) -> str:
    resource, advice = node.accelerator.resource, node.accelerator.image_advice(node)
    keywords = (
        ", ".join(f"{key}={json.dumps(v)}" for key, v in each.items()) for each in tolerations(node.taints)
    )
    body = [
        f'"""{summary(fleet, node)}.{" " if advice else ""}{advice}"""',
        *([f'task.set_accelerator_type("{resource}").set_accelerator_limit(gpus)'] if resource else []),
        f'kubernetes.add_node_selector(task, "{GROUP_LABEL}", "{node.group}")',
        *(f"kubernetes.add_toleration(task, {each})" for each in keywords),
        "return task",
    ]
    return f"def on_{node.group.replace('-', '_')}(task{', gpus=1' if resource else ''}):\n" + "".join(
        f"    {line}\n" for line in body
    )
