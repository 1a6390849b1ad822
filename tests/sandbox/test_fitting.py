import pytest

from gpufleet.sandbox.standins.fitting import Room


@pytest.mark.parametrize(
    ("operator", "values", "expected"),
    [
        ("In", ["4"], True),
        ("In", ["5"], False),
        ("NotIn", ["4"], False),
        ("Exists", [], True),
        ("DoesNotExist", [], False),
        ("Gt", ["3"], True),
        ("Lt", ["3"], False),
    ],
)
def test_node_affinity(operator, values, expected):
    term = {"matchExpressions": [{"key": "gpus", "operator": operator, "values": values}]}
    affinity = {
        "nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}
    }
    assert Room({"gpus": "4"}, (), {}).admits({"affinity": affinity}) == expected
