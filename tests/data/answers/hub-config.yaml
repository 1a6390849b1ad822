# Command: gpufleet explain -f stack-lab.yaml hub-config.yaml
# Right: the RuntimeClass warning that a Pod gets. hub.config.KubeSpawner applies to every profile.
hub:
  config:
    KubeSpawner:
      extra_pod_config: {runtimeClassName: nvidia}
singleuser:
  profileList:
    - display_name: One GPU
      kubespawner_override: {extra_resource_limits: {nvidia.com/gpu: "1"}}
