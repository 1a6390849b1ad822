"""Writes a release as a local Helm chart."""

import json
import os
from pathlib import Path

from gpufleet import pins
from gpufleet.kubeflow.releases import Release
from gpufleet.manifests.objects import digest, object_id
from gpufleet.yamlfile import dump_documents


def chart_files(release: Release) -> dict[str, str]:
    # One line of JSON to an object, since Helm splits on any line that starts with ---. It also
    # deletes the text "<no value>", hence the escape.
    lines = (json.dumps(o, ensure_ascii=False).replace("<", "\\u003c") for o in release.objects)
    chart = {
        "apiVersion": "v2",
        "name": release.name,
        "version": "1.0.0",
        "appVersion": pins.KUBEFLOW_VERSION,
    }
    return {
        "Chart.yaml": dump_documents(chart),
        "objects.yaml": "".join(f"---\n{line}\n" for line in lines),
        # Read as data, so that upstream's own {{ }} stays text.
        "templates/objects.yaml": '{{ .Files.Get "objects.yaml" }}\n',
    }


def chart_values(release: Release) -> dict[str, dict[str, str]]:
    """Pulumi compares a release's inputs and not its files. This also makes a preview name what changes."""
    return {"objects": {object_id(o): digest(o) for o in release.objects}}


def write_chart(release: Release, folder: Path) -> None:
    for name, text in chart_files(release).items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        # Beside the chart, not in it, where Helm would load a leftover.
        draft = folder.with_suffix(f".{os.getpid()}.draft")
        draft.write_text(text, encoding="utf-8")
        draft.replace(path)
