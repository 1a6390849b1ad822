# Groups and an autoscaler in an EKS cluster that exists.
config:
  aws:region: us-east-1
  gpufleet:cluster: {existing: lab, version: "1.36", zone: us-east-1a, provided: [device-plugin, storage-class]}
  gpufleet:network: {vpcId: VPC, subnetIds: [SUBNET_A]}
  gpufleet:groups:
    train: {instanceTypes: g5.xlarge, maxSize: 2}
