# Command: gpufleet import import-false-note.yaml
# Right: `capacity: {reservation: cr-0123456789abcdef0}`, or a note that eksctl spells it capacityReservationID.
# gpufleet does have this setting.
apiVersion: eksctl.io/v1alpha5
kind: ClusterConfig
metadata: {name: lab, region: us-east-1}
managedNodeGroups:
  - name: held
    instanceType: p4d.24xlarge
    minSize: 2
    maxSize: 2
    capacityReservation: {capacityReservationTarget: {capacityReservationId: cr-0123456789abcdef0}}
