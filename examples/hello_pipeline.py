"""The smallest pipeline. Run this file in a notebook's terminal."""

import kfp
from kfp import dsl


@dsl.component(base_image="python:3.11")
def greet(name: str) -> str:
    return f"Hello, {name}"


@dsl.pipeline(name="hello")
def pipeline(name: str = "world") -> str:
    return greet(name=name).output


if __name__ == "__main__":
    print(kfp.Client().create_run_from_pipeline_func(pipeline).run_id)
