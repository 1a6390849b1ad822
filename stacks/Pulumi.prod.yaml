# V100s for training, one GPU to a notebook, and Kubeflow. Put your own roles and users in.
# Few zones offer p3dn, and their names differ by account: the preview lists yours.
config:
  aws:region: us-east-1
  gpufleet:cluster:
    name: lab-prod
    version: "1.36"
    zone: us-east-1c
    admins: ["arn:aws:iam::123456789012:role/platform"]
    viewers: ["arn:aws:iam::123456789012:role/pull-request-preview"]
    # To tear the stack down, set this to false and run `pulumi up` first.
    protect: true
  gpufleet:groups:
    train:
      instanceTypes: p3dn.24xlarge
      maxSize: 2
      diskSize: 500
      ami: v20260714
    notebooks:
      instanceTypes: [g6.2xlarge, g5.2xlarge]
      maxSize: 4
      idleTimeout: 20m
      ami: v20260714
  gpufleet:kubeflow:
    version: "26.03.1"
    users: [researcher@example.com]
