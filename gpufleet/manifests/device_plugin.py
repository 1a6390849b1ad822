"""NVIDIA's device plugin. Nothing in it depends on a group, so no edit of a group restarts it."""

from gpufleet import pins
from gpufleet.config import ClusterConfig
from gpufleet.config.scheduling import GROUP_LABEL, SHARING_LABEL
from gpufleet.manifests.objects import Manifest, load, on_nodes_with

SHARED_PLUGIN = "nvidia-device-plugin-shared"
CONFIG_ON_NODE = "/etc/gpufleet-device-plugin/config.yaml"


def device_plugin(cluster: ClusterConfig) -> list[Manifest]:
    if "device-plugin" in cluster.provided:
        return []
    (daemon_set,) = load(__package__, "device_plugin.yaml")
    if cluster.kubeconfig:
        # No label says which nodes have a GPU, so it waits quietly on those that have none.
        daemon_set["spec"]["template"]["spec"]["containers"][0]["env"].append(
            {"name": "FAIL_ON_INIT_ERROR", "value": "false"}
        )
        linux = {"key": "kubernetes.io/os", "operator": "In", "values": ["linux"]}
        return [on_nodes_with([linux], daemon_set, pins.DEVICE_PLUGIN)]
    whole_gpus = [
        {"key": GROUP_LABEL, "operator": "Exists"},
        {"key": SHARING_LABEL, "operator": "DoesNotExist"},
    ]
    return [on_nodes_with(whole_gpus, daemon_set, pins.DEVICE_PLUGIN)]


def shared_device_plugin() -> list[Manifest]:
    """For the nodes that have their own settings."""
    (daemon_set,) = load(__package__, "device_plugin.yaml")
    spec, labels = daemon_set["spec"], {"app.kubernetes.io/name": SHARED_PLUGIN}
    daemon_set["metadata"]["name"] = SHARED_PLUGIN
    spec["selector"]["matchLabels"] = spec["template"]["metadata"]["labels"] = labels
    pod = spec["template"]["spec"]
    pod["volumes"].append({"name": "config", "hostPath": {"path": CONFIG_ON_NODE, "type": "File"}})
    (container,) = pod["containers"]
    container["volumeMounts"].append({"name": "config", "mountPath": "/config.yaml", "readOnly": True})
    container["env"] += [
        {"name": "CONFIG_FILE", "value": "/config.yaml"},
        {"name": "NVIDIA_MIG_MONITOR_DEVICES", "value": "all"},
    ]
    # Reading a MIG layout takes the device files in /dev/nvidia-caps. In its default mode, container toolkit
    # 1.18 to 1.20.0 ignores NVIDIA_MIG_MONITOR_DEVICES, and only a privileged container has those files.
    container["securityContext"] = {"privileged": True}
    return [on_nodes_with([{"key": SHARING_LABEL, "operator": "Exists"}], daemon_set, pins.DEVICE_PLUGIN)]
