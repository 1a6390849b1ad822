"""`helm.v3.Release`, by the real Helm."""

import json
from pathlib import Path

from gpufleet.sandbox.plugins.adapter import Failure, Values, has_unknown
from gpufleet.sandbox.plugins.cluster_tools import ClusterTools


def check(release: Values) -> None:
    if not has_unknown(release) and not Path(release["chart"], "Chart.yaml").is_file():
        raise Failure(f"there is no chart at {release['chart']}")


def install(tools: ClusterTools, release: Values, preview: bool) -> tuple[str, Values]:
    if not preview:
        _apply(tools, release, "install", f"--replace={release.get('replace', False)}")
    return _id(release), release


def upgrade(tools: ClusterTools, release: Values, preview: bool) -> Values:
    if not preview:
        _apply(tools, release, "upgrade", f"--history-max={release.get('maxHistory', 0)}")
    return release


def _apply(tools: ClusterTools, release: Values, verb: str, flag: str) -> None:
    """A release that failed stays in the state, for the next run to upgrade."""
    command = ["helm", verb, *_named(release), release["chart"], flag, "--values=-", *_waiting(release)]
    command.append(f"--disable-openapi-validation={release.get('disableOpenapiValidation', False)}")
    try:
        tools.run(*command, stdin=json.dumps(release.get("values", {})))
    except Failure as failure:
        has_failed = release["name"] in _listed(tools, release, "--failed")
        raise Failure(str(failure), (_id(release), release) if has_failed else None) from None


def uninstall(tools: ClusterTools, release: Values) -> None:
    tools.run("helm", "uninstall", *_named(release), *_waiting(release))


def exists(tools: ClusterTools, release: Values) -> bool:
    return release["name"] in _listed(tools, release, "--all")


def _listed(tools: ClusterTools, release: Values, which: str) -> list[str]:
    return tools.run("helm", "list", which, "--short", f"--namespace={release['namespace']}").split()


def _id(release: Values) -> str:
    return f"{release['namespace']}/{release['name']}"


def _named(release: Values) -> list[str]:
    return [release["name"], f"--namespace={release['namespace']}"]


def _waiting(release: Values) -> list[str]:
    return [] if release.get("skipAwait") else ["--wait", f"--timeout={release.get('timeout', 300)}s"]
