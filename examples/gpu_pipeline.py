"""A step on one GPU of the prod stack's `notebooks` group. Run this file in a notebook's terminal.

It needs gpu_groups.py beside it: `gpufleet export kfp -s prod > gpu_groups.py`.
"""

import kfp
from gpu_groups import on_notebooks
from kfp import dsl


@dsl.component(base_image="pytorch/pytorch:2.5.1-cuda12.4-cudnn9-runtime")
def multiply(size: int) -> str:
    import torch

    matrix = torch.rand(size, size, device="cuda")
    return f"{torch.cuda.get_device_name()}: {(matrix @ matrix).mean().item():.0f}"


@dsl.pipeline(name="gpu")
def pipeline(size: int = 4096) -> str:
    # A cached result would prove nothing about the GPU.
    return on_notebooks(multiply(size=size)).set_caching_options(False).output


if __name__ == "__main__":
    print(kfp.Client().create_run_from_pipeline_func(pipeline).run_id)
