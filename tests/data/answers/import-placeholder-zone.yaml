# Command: gpufleet import import-placeholder-zone.yaml --region us-west-2
# Right: a stack in us-west-2a, with a note that the zone is a placeholder, as for a placeholder region or VPC.
apiVersion: eksctl.io/v1alpha5
kind: ClusterConfig
metadata: {name: lab, region: PLACEHOLDER_REGION}
managedNodeGroups:
  - {name: gpu, instanceType: g5.xlarge, minSize: 0, maxSize: 2, availabilityZones: [PLACEHOLDER_ZONE_1]}
