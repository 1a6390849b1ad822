# A Karpenter pool of single GPUs, as input for `gpufleet import`.
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: inference}
spec:
  limits:
    nvidia.com/gpu: 6
  disruption: {consolidationPolicy: WhenEmpty, consolidateAfter: 5m}
  template:
    metadata:
      labels: {team: search}
    spec:
      nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: gpus}
      taints: [{key: nvidia.com/gpu, effect: NoSchedule}]
      requirements:
        - {key: karpenter.k8s.aws/instance-family, operator: In, values: [g5, g6]}
        - {key: karpenter.k8s.aws/instance-size, operator: In, values: [2xlarge]}
        - {key: karpenter.sh/capacity-type, operator: In, values: [spot]}
        - {key: topology.kubernetes.io/zone, operator: In, values: [us-east-1a, us-east-1b]}
---
apiVersion: karpenter.k8s.aws/v1
kind: EC2NodeClass
metadata: {name: gpus}
spec:
  role: KarpenterNodeRole-research
  amiSelectorTerms: [{alias: al2023@latest}]
  subnetSelectorTerms: [{tags: {karpenter.sh/discovery: research}}]
  instanceStorePolicy: RAID0
  blockDeviceMappings: [{deviceName: /dev/xvda, ebs: {volumeSize: 300Gi, volumeType: gp3}}]
