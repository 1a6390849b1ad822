# Command: gpufleet import import-other-tool.yaml --name lab --region us-east-1
# Right: a group of g5.xlarge and g6.xlarge, maxSize 4, diskSize 300.
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: cards}
spec:
  limits: {nvidia.com/gpu: 4}
  template:
    spec:
      nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: cards}
      requirements: [{key: node.kubernetes.io/instance-type, operator: In, values: [g5.xlarge, g6.xlarge]}]
---
apiVersion: karpenter.k8s.aws/v1
kind: EC2NodeClass
metadata: {name: cards}
spec:
  amiSelectorTerms: [{alias: al2023@latest}]
  blockDeviceMappings: [{deviceName: /dev/xvda, ebs: {volumeSize: 300Gi, volumeType: gp3}}]
