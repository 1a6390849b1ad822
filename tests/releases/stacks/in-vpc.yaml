# A cluster that gpufleet makes in the user's VPC. The recorder encrypts one of the group's tags.
config:
  aws:region: us-east-1
  gpufleet:cluster:
    name: lab
    version: "1.36"
    zone: us-east-1a
    admins: ["arn:aws:iam::123456789012:role/sandbox"]
  gpufleet:network: {vpcId: VPC, subnetIds: [SUBNET_A, SUBNET_B]}
  gpufleet:groups:
    small: {instanceTypes: g6.xlarge}
