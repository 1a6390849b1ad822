"""Finds what a patch edits. A target that is missing fails, since names move between releases."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from fnmatch import fnmatchcase

from gpufleet.base import pins
from gpufleet.base.errors import UserError
from gpufleet.base.manifests import Manifest, annotate, digest, object_id


class NotUpstream(UserError):
    """The source lacks something that gpufleet's patches rely on."""

    def __init__(self, difference: str) -> None:
        super().__init__(
            f"Kubeflow's source is not what gpufleet expects of {pins.KUBEFLOW_VERSION}: {difference}. "
            "Use an unchanged copy of that release."
        )


def find(objects: Sequence[Manifest], pattern: str) -> Manifest:
    """Returns the one object whose Kind/namespace/name matches a pattern."""
    found = [o for o in objects if fnmatchcase(object_id(o), pattern)]
    if len(found) != 1:
        raise NotUpstream(f"it has {len(found)} objects like {pattern}, not one")
    return found[0]


def overwrite(target: Manifest, **values: object) -> None:
    """Sets keys that must be there already: upstream would ignore a new one in silence."""
    if missing := values.keys() - target.keys():
        raise NotUpstream(f"it has no setting {', '.join(sorted(missing))}")
    target.update(values)


@contextmanager
def editing(objects: Sequence[Manifest], config_map: str, reader: str) -> Iterator[Manifest]:
    """A ConfigMap's data, to be edited. The Deployment that reads it restarts when it changes."""
    data = find(objects, f"ConfigMap/{config_map}")["data"]
    try:
        yield data
    except KeyError as error:
        raise NotUpstream(f"the ConfigMap {config_map} has no {error}") from None
    annotate(find(objects, f"Deployment/{reader}")["spec"]["template"], "gpufleet/config", digest(data))
