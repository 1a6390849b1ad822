# Command: gpufleet import import-type-order.yaml
# Right: one group with one GPU count in both zones. The two list the same types, and differ only by zone and order.
apiVersion: eksctl.io/v1alpha5
kind: ClusterConfig
metadata: {name: lab, region: us-east-1}
nodeGroups:
  - {name: gpu-a, minSize: 0, maxSize: 2, availabilityZones: [us-east-1a], instancesDistribution: {instanceTypes: [g5.xlarge, g5.12xlarge]}}
  - {name: gpu-b, minSize: 0, maxSize: 2, availabilityZones: [us-east-1b], instancesDistribution: {instanceTypes: [g5.12xlarge, g5.xlarge]}}
