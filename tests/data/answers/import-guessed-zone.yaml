# Command: gpufleet import import-guessed-zone.yaml
# Right: a note that us-east-1a is a guess and must be the zone of that subnet and reservation. The file gives no
# zone, and pins the group to the second subnet.
apiVersion: eksctl.io/v1alpha5
kind: ClusterConfig
metadata: {name: lab, region: us-east-1}
vpc:
  id: vpc-0123456789abcdef0
  subnets:
    private:
      first: {id: subnet-0123456789abcdefa}
      reserved: {id: subnet-0123456789abcdefc}
managedNodeGroups:
  - name: train
    instanceType: p5.48xlarge
    minSize: 0
    maxSize: 2
    subnets: [subnet-0123456789abcdefc]
    capacityReservation: {capacityReservationTarget: {capacityReservationID: cr-0123456789abcdef0}}
