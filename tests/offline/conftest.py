import json

import pytest

from tests.support import config


@pytest.fixture
def explain(save, run):
    """The verdicts on some documents, with `notes` for all that is said of each."""

    def verdicts(*content, on=None, name="workload.yaml"):
        stack = save("Pulumi.test.yaml", {"config": on or config()})
        result = run("explain", "--json", "-f", stack, save(name, *content))
        found = json.loads(result.stdout)["workloads"]
        assert result.exit_code == (0 if all(each["runs"] for each in found) else 1)
        return [each | {"notes": "\n".join([*each["reasons"], *each["warnings"]])} for each in found]

    return verdicts
