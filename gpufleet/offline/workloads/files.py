"""Tells what each file holds, and reads it."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from gpufleet.base.document import Malformed, unlisted
from gpufleet.base.errors import UserError
from gpufleet.base.yamlfile import WORKLOAD_FILE, parse_documents, read_text
from gpufleet.offline.workloads import pipeline, profiles, python_literal
from gpufleet.offline.workloads.kinds import makes_no_pods
from gpufleet.offline.workloads.objects import workloads_of
from gpufleet.offline.workloads.workload import Neighbours, Workload

FORMS = "Kubernetes objects, a compiled pipeline, JupyterHub's Helm values, or KubeSpawner profiles"


class _Spawner(dict[str, Any]):
    """KubeSpawner's settings, from Python."""


def read_workloads(paths: Sequence[Path]) -> tuple[list[tuple[Path, Workload]], Neighbours]:
    """Returns each workload with its file, and every object in the files by its kind and name."""
    documents = {path: _documents(path) for path in paths}
    neighbours = {
        (str(each["kind"]), str(each["metadata"].get("name"))): each
        for file in documents.values()
        for each in file
        if isinstance(each, dict) and "kind" in each and isinstance(each.get("metadata"), dict)
    }
    found = []
    for path, file in documents.items():
        try:
            found += [(path, workload) for workload in _workloads(file, neighbours)]
        except Malformed as error:
            raise UserError(f"{path}: {error}") from None
    if not found:
        raise UserError(f"nothing in {', '.join(map(str, paths))} makes a pod. Give gpufleet a workload.")
    return found, neighbours


def _documents(path: Path) -> list[Any]:
    text = read_text(path, WORKLOAD_FILE)
    if python_literal.is_python(text, str(path)):
        return [_Spawner(python_literal.spawner_settings(text, str(path)))]
    try:
        return list(unlisted(parse_documents(text, str(path), WORKLOAD_FILE)))
    except Malformed as error:
        raise UserError(f"{path}: {error}") from None


def _workloads(documents: list[Any], neighbours: Neighbours) -> Iterator[Workload]:
    for number, document in enumerate(documents, 1):
        listed = document if isinstance(document, list) else [document]
        fields = document if isinstance(document, dict) else {}
        if isinstance(document, _Spawner):
            yield from profiles.from_list(document.pop(python_literal.PROFILES), dict(document))
        elif fields.get("kind"):
            yield from () if makes_no_pods(fields) else workloads_of(fields, neighbours)
        elif pipeline.is_pipeline(fields):
            yield from pipeline.steps(fields, next(iter(documents[number : number + 1]), {}))
        elif values := profiles.helm_values(fields):
            yield from profiles.from_chart(values)
        elif any(map(profiles.is_profile, listed)):
            yield from profiles.from_list(listed, {})
        elif set(fields) != {"platforms"}:
            raise Malformed(f"document {number} has no `kind`. gpufleet reads {FORMS}.")
