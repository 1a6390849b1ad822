import pytest

from gpufleet.addons.kubeflow.releases import kubeflow_releases
from gpufleet.stackfile.settings import read_stack_file
from tests.support import EVERYTHING, fleet_of


@pytest.fixture(scope="session")
def releases_for(kubeflow_source):
    """The releases of the stack with everything on, given other groups or other Kubeflow keys."""

    def build(groups=None, **keys):
        values = dict(read_stack_file(EVERYTHING).values)
        values["gpufleet:kubeflow"] |= keys
        values["gpufleet:groups"] = values["gpufleet:groups"] if groups is None else groups
        return kubeflow_releases(fleet_of(values))[0]

    return build


@pytest.fixture(scope="session")
def releases(releases_for):
    return releases_for()
