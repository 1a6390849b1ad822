"""`gpufleet sandbox`."""

from typing import Annotated

import typer

from gpufleet.cli.sandbox_stack import region_of, sandbox_config
from gpufleet.cli.stack_file import FileOption, StackOption, project_folder, stack_file, stacks_folder
from gpufleet.sandbox.environment import as_shell
from gpufleet.sandbox.lifecycle import Sandbox

app = typer.Typer(help="A local stand-in for AWS: `pulumi up` with no account.", no_args_is_help=True)

OfficialPlugins = Annotated[
    bool, typer.Option("--official-plugins", help="Let Pulumi download its own plugins, in place of the adapters.")
]


def _sandbox() -> Sandbox:
    project = project_folder()
    return Sandbox(project, stacks_folder(project))


@app.command()
def up(stack: StackOption = None, file: FileOption = None, official_plugins: OfficialPlugins = False) -> None:
    """Start the servers in the background, and select a copy of the stack named `sandbox`."""
    sandbox = _sandbox()
    config = sandbox_config(stack_file(stack, file), sandbox.project)
    sandbox.up({"config": config}, region_of(config), official_plugins)
    print(f"The sandbox is up. Its stack file is {sandbox.stack_file}. Next:")
    print('  eval "$(gpufleet sandbox env)"\n  pulumi up\n  gpufleet sandbox down')


@app.command()
def env() -> None:
    """Print shell commands that point pulumi, kubectl and the AWS SDKs at the sandbox alone."""
    print(as_shell(_sandbox().environment()))


@app.command()
def down() -> None:
    """Stop the servers, and delete the sandbox's state and its copy of the stack file."""
    _sandbox().down()
    print("The sandbox is down.")
