# One small GPU, and no Kubeflow. Put your own role in `admins`.
config:
  aws:region: us-east-1
  gpufleet:cluster:
    name: lab-dev
    version: "1.36"
    zone: us-east-1a
    admins: ["arn:aws:iam::000000000000:role/YOUR-ROLE"]
    # To tear the stack down, set this to false and run `pulumi up` first.
    protect: true
  gpufleet:groups:
    small: {instanceTypes: g6.xlarge, maxSize: 1, ami: v20260714}
