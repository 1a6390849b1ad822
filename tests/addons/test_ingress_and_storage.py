"""The rules of `ingress`, `login`, `storage` and `backups`, and what `plan` and `render` say of them."""

import json

import pytest

from tests.support import (
    CLIENT_SECRET,
    NETWORK,
    errors_of,
    fleet_of,
    lab,
    on_existing,
    on_laptop,
    warnings_of,
)

OPEN = {"domain": "kubeflow.example.com", "hostedZone": "Z0123"}
NO_LOGIN = {"login": None, "loginSecret": None}
LOGIN = lab()["gpufleet:login"]


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (lab(ingress=OPEN, **NO_LOGIN), "behind passwords alone"),
        (
            lab(ingress=OPEN | {"allowedCidrs": ["0.0.0.0/1", "128.0.0.0/1"]}, **NO_LOGIN),
            "behind passwords alone",
        ),
        (lab(ingress={"domain": "a.example.com"}), "Add hostedZone or certificateArn"),
        (lab(ingress=OPEN | {"domain": "https://a.example.com"}), "with no https://"),
        (
            lab(ingress=OPEN | {"certificateArn": "arn:aws:acm:us-west-2:123456789012:certificate/a"}),
            "is in us-west-2",
        ),
        (lab(ingress=None), "needs an address"),
        (lab(loginSecret=None), "pulumi config set --secret gpufleet:loginSecret"),
        (lab(login=LOGIN | {"groups": []}), "login.groups: [] is empty"),
        (lab(login=LOGIN | {"groups": ["$OIDC_CLIENT_SECRET"]}), "with no $"),
        (lab(login=LOGIN | {"issuer": "http://login.example.com"}), "is not an issuer"),
        (lab(network=NETWORK), "needs two public subnets"),
        (lab(network={"cidr": "10.0.0.0/20"}), "needs larger subnets"),
        (lab(kubeflow=None), "has nothing to serve"),
        (lab(storage={"a": {"type": "s3"}}), "has no bucket"),
        (lab(storage={"a": {"type": "efs", "size": 1200}}), "which efs does not take"),
        (lab(storage={"a": {"type": "fsx", "size": 3600}}), "a multiple of 2400"),
        (lab(storage={"a": {"type": "s3", "bucket": "data", "prefix": "a,allow-delete"}}), "is not a prefix"),
        (lab(storage={"a": {"type": "efs", "teams": ["nlq"]}}), "there is no team nlq"),
        (on_laptop(storage={"a": {"type": "efs"}}), "has no meaning for a cluster given by kubeconfig"),
        (lab(backups={"every": "5h"}), "Use one of: 1h, 2h"),
        (on_existing(backups={"every": "1h"}), "needs a cluster that the stack creates"),
        (
            lab(metrics={"retentionDay": 3, "retentionDays": 40}),
            "metrics.retentionDay: unknown key. Did you mean",
        ),
        (lab(metrics="often"), 'gpufleet:metrics: "often" is not accepted'),
        (lab(budget={}), "sets no limit"),
    ],
)
def test_check_names_what_is_wrong(values, expected):
    (error,) = errors_of(values)
    assert expected in error


@pytest.mark.parametrize("ingress", [OPEN | {"internal": True}, OPEN | {"allowedCidrs": "10.0.0.0/8"}])
def test_a_narrow_or_internal_address_needs_no_login(ingress):
    assert fleet_of(lab(ingress=ingress, **NO_LOGIN)).stack.login is None


def test_a_secret_in_the_clear_is_warned_of_and_shown_nowhere(run, save, tmp_path, kubeflow_source):
    values = lab(loginSecret=CLIENT_SECRET)
    (warning,) = warnings_of(values)
    assert "is not encrypted" in warning
    old, new = (
        save("old.yaml", {"config": lab(loginSecret="earlier-secret")}),
        save("Pulumi.lab.yaml", {"config": values}),
    )
    outputs = [
        run("render", tmp_path / "out", "-f", new).output,
        run("plan", "--from", old, "-f", new).output,
        run("plan", "--from", old, "-f", new, "--json").output,
        repr(fleet_of(values).stack),
        *(file.read_text() for file in (tmp_path / "out").rglob("*") if file.is_file()),
    ]
    assert "loginSecret changes" in outputs[1] and any("LOGIN_CLIENT_SECRET" in each for each in outputs)
    assert not any(CLIENT_SECRET in each or "earlier-secret" in each for each in outputs)


@pytest.fixture
def plan(run, save):
    def of(old, new):
        files = save("old.yaml", {"config": old}), save("Pulumi.lab.yaml", {"config": new})
        return run("plan", "--json", "--from", files[0], "-f", files[1])

    return of


def test_plan_says_what_a_removed_storage_leaves(plan):
    result = plan(lab(storage={"a": {"type": "fsx", "size": 2400}}), lab(storage=None))
    assert result.exit_code == 0 and "Its file system is kept, at $348/month" in result.stdout


@pytest.mark.parametrize("edited", [{"type": "efs"}, {"type": "fsx", "size": 1200}])
def test_plan_refuses_to_put_other_data_behind_a_claim(plan, edited):
    result = plan(lab(storage={"a": {"type": "fsx", "size": 2400}}), lab(storage={"a": edited}))
    assert result.exit_code == 1 and "would put other data behind the claims" in result.stdout


def test_plan_lists_the_new_access(plan):
    shown = plan(lab(teams=None, ingress=None, storage=None, **NO_LOGIN), lab()).stdout
    for grant in (
        "ada@example.com can use the namespace nlp",
        "reachable from 203.0.113.0/24",
        "can read s3://lab-datasets/",
    ):
        assert grant in shown


def test_the_idle_cost_has_the_new_parts(run, save):
    def idle(**changes):
        file = save("Pulumi.lab.yaml", {"config": lab(**changes)})
        return json.loads(run("check", "--json", "-f", file).stdout)["cost"]["idleMonthly"]

    assert idle() - idle(ingress=None, **NO_LOGIN) == pytest.approx((0.0225 + 2 * 0.005) * 730, abs=0.01)
    assert idle(storage={"a": {"type": "fsx", "size": 1200}}) - idle() == pytest.approx(174, abs=0.01)
    assert idle() - idle(metrics=True, budget=None) == pytest.approx(4, abs=0.01)
