"""Finds the keys of a stack file that are meant for gpufleet, but that Pulumi would not hand to it.

Pulumi ignores such a key in silence, so a misplaced `gpufleet:groups` would read as "remove every group".
"""

import re
from collections.abc import Collection, Iterator
from pathlib import Path

import yaml

from gpufleet.base.errors import Finding
from gpufleet.base.yamlfile import read_text

_OURS = re.compile(r"\s*gpufleet(?:$|[\s:./_]+(\w*))", re.IGNORECASE)


def misplaced_keys(path: Path, project: str | None, keys: Collection[str]) -> Iterator[Finding]:
    """Yields an error for each such key of a file that is valid YAML. `keys` are those that
    gpufleet reads.
    """
    by_lower = {key.lower(): key for key in keys}

    def finding(key: yaml.Node, problem: str) -> Finding:
        match = _OURS.match(key.value)
        name = by_lower.get(((match and match[1]) or key.value).strip().lower(), "NAME")
        right = key.value.strip() if key.value.strip().startswith("aws:") else f"gpufleet:{name}"
        if "\u00a0" in key.value:
            problem = "it is indented with non-breaking spaces"
        fix = f"Write `{right}:` directly under `config:`, indented with spaces."
        return Finding(key.value, f"{path.name}, line {key.start_mark.line + 1}: {problem}. {fix}")

    documents = yaml.compose_all(read_text(path), yaml.CSafeLoader)
    for key, value in (entry for document in documents for entry in _entries(document)):
        if _OURS.match(key.value) or key.value.strip().startswith("aws:") or key.value.lower() in by_lower:
            yield finding(key, "this key is outside `config:`, where Pulumi ignores it")
        for inner, content in _entries(value) if key.value == "config" else ():
            if inner.value.startswith("gpufleet:"):
                continue
            if _OURS.match(inner.value) and not inner.value.startswith(f"{project}:"):
                yield finding(inner, "gpufleet does not read a key that is written like this")
            for nested in (each for each, _ in _entries(content) if each.value.startswith("gpufleet:")):
                yield finding(nested, f"this key is indented under {inner.value}")


def _entries(node: yaml.Node) -> list[tuple[yaml.Node, yaml.Node]]:
    pairs = node.value if isinstance(node, yaml.MappingNode) else ()
    return [(key, value) for key, value in pairs if isinstance(key, yaml.ScalarNode)]
