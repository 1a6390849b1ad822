# Command: gpufleet check -f subnet-too-small.yaml
# Right: a warning. Zone a gets a /23 (507 addresses). By the rule that `check --live` uses for a supplied VPC, 30 a
# node, 32 nodes need 960.
config:
  aws:region: us-east-1
  gpufleet:cluster: {name: lab, version: "1.36", zone: us-east-1a, admins: "arn:aws:iam::123456789012:role/platform"}
  gpufleet:network: {cidr: 10.0.0.0/20}
  gpufleet:groups:
    train: {instanceTypes: p4d.24xlarge, maxSize: 32}
