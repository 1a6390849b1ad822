config:
  aws:region: us-east-1
  gpufleet:cluster: {name: lab, version: "1.36", zone: us-east-1a, admins: ["arn:aws:iam::123456789012:role/platform"]}
  gpufleet:groups:
    cpu:
      instanceTypes: [m6i.large, g6.xlarge]
      labels: {node-role.kubernetes.io/gpu: "true"}
    train:
      instanceTypes: p3dn.24xlarge
      minSize: 3
      maxSize: 2
      taints: ["team=ml:NO_SCHEDULE"]
      tags: {k8s.io/cluster-autoscaler/node-template/label/team: ml}
      driver: {install: "595"}
