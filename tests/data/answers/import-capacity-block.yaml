# Command: gpufleet import import-capacity-block.yaml
# Right: the block is carried, or the group is left out or gets minSize 0.
apiVersion: eksctl.io/v1alpha5
kind: ClusterConfig
metadata: {name: lab, region: us-east-1}
managedNodeGroups:
  - name: block
    instanceType: p5.48xlarge
    minSize: 2
    maxSize: 2
    capacityReservation: {capacityReservationTarget: {capacityReservationID: cr-0123456789abcdef0}}
    instanceMarketOptions: {marketType: capacity-block}
