"""Validators for a group's labels and taints, which kubelet must accept."""

from gpufleet.base.labels import (
    ACCELERATOR_LABEL,
    GPU_PRESENT_LABEL,
    GPU_TAINT,
    KEY_RULE,
    VALUE_RULE,
    Taint,
    is_label_value,
    is_usable_key,
)

_SET_FOR_YOU = (ACCELERATOR_LABEL, GPU_PRESENT_LABEL, "node.kubernetes.io/instance-type")
_OWNED_DOMAINS = ("gpufleet", "eks.amazonaws.com", "topology.ebs.csi.aws.com")


def _under(domain: str, *parents: str) -> bool:
    return any(domain == parent or domain.endswith(f".{parent}") for parent in parents)


def label_key(key: str) -> str:
    """Validates the key of one of a group's labels."""
    domain, _, name = key.rpartition("/")
    if not is_usable_key(key):
        raise ValueError(f"is not a label key. {KEY_RULE}")
    if key in _SET_FOR_YOU or _under(domain, *_OWNED_DOMAINS):
        raise ValueError("is a reserved label that gpufleet or EKS sets. Remove it.")
    if _under(domain, "kubernetes.io", "k8s.io") and not _under(
        domain, "kubelet.kubernetes.io", "node.kubernetes.io"
    ):
        raise ValueError(
            "is a reserved label: kubelet sets or refuses those under kubernetes.io and k8s.io, and a node "
            f"with a refused label never joins. Use a prefix of your own, like example.org/{name}."
        )
    return key


def label_value(value: str) -> str:
    """Validates the value of one of a group's labels."""
    if not is_label_value(value):
        raise ValueError(f"is not a label value. {VALUE_RULE}")
    return value


def taint(text: object) -> str:
    """Validates one of a group's taints, and returns it in its standard form."""
    if not isinstance(text, str):
        raise ValueError("is not a taint. Write it in quotes, as key=value:Effect or key:Effect.")
    parsed = Taint.parse(text)
    if parsed.key == GPU_TAINT.key and parsed != GPU_TAINT:
        raise ValueError(
            f"clashes with {GPU_TAINT}, which every GPU group has. Remove it, or use another key."
        )
    return str(parsed)
