import pytest

from tests.sandbox.project import Project


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)
