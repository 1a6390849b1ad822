"""`gpufleet schema`."""

from gpufleet.cli.output import print_json
from gpufleet.stackfile.schema import stack_file_schema


def schema() -> None:
    """Print the stack file's JSON Schema."""

    print_json(stack_file_schema())
