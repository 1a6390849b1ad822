"""`gpufleet plan`, on an edit of the settings that choose the AWS account."""

import json

import pytest

from tests.support import config, on_laptop

ONE, TWO = "111111111111", "222222222222"
PINNED = {"aws:allowedAccountIds": [ONE]}


def role(account, name="deployer"):
    return {"aws:assumeRoles": [{"roleArn": f"arn:aws:iam::{account}:role/{name}"}]}


@pytest.fixture
def plan(save, run):
    def result(old, new):
        files = save("old.yaml", {"config": old}), save("Pulumi.dev.yaml", {"config": new})
        done = run("plan", "--json", "--from", files[0], "-f", files[1])
        return done.exit_code, json.loads(done.stdout)

    return result


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ({"aws:profile": "lab"}, {"aws:profile": "prod"}, "may lead to another AWS account"),
        ({}, {"aws:profile": "lab"} | PINNED, "may lead to another AWS account"),
        (role(ONE), {}, "may lead to another AWS account"),
        ({"aws:profile": {"secure": "a"}}, {"aws:profile": {"secure": "b"}}, "aws:profile changes"),
        ({}, {"aws:accessKey": {"secure": "a"}}, "aws:accessKey changes"),
        (role(ONE), role(TWO), f"from account {ONE} to account {TWO}"),
        (PINNED, {"aws:allowedAccountIds": [TWO]}, f"from account {ONE} to account {TWO}"),
        (role(ONE) | PINNED, role(TWO) | PINNED, "aws:assumeRoles changes"),
    ],
)
def test_what_may_be_another_account_is_refused(plan, old, new, words):
    status, found = plan(config() | old, config() | new)
    gravest, (refusal,) = found["changes"][0], found["refusals"]
    assert (status, gravest["impact"]) == (1, "replaces-cluster")
    assert (words in gravest["detail"], "aws:allowedAccountIds" in refusal) == (True, True)


@pytest.mark.parametrize(
    ("base", "old", "new"),
    [
        (config(), {"aws:profile": "lab"}, {"aws:profile": "lab"} | PINNED),
        (config() | PINNED, {"aws:profile": "lab"}, {"aws:profile": "renamed"}),
        (config(), role(ONE), role(ONE, "other")),
        (on_laptop(), {}, {"aws:profile": "lab"}),
    ],
)
def test_what_stays_in_the_account_has_no_impact(plan, base, old, new):
    status, found = plan(base | old, base | new)
    assert (status, [change["impact"] for change in found["changes"]]) == (0, ["none"])
