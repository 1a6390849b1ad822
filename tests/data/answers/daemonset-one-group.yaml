# Command: gpufleet explain -f stack-two.yaml daemonset-one-group.yaml
# Right: the reason names every group's type (g4dn.xlarge and g5.xlarge), or says which group it means.
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: watch}
spec:
  selector: {matchLabels: {app: watch}}
  template:
    metadata: {labels: {app: watch}}
    spec:
      tolerations: [{operator: Exists}]
      nodeSelector: {node.kubernetes.io/instance-type: p5.48xlarge}
      containers:
        - {name: main, image: "registry.example.org/agent:1"}
