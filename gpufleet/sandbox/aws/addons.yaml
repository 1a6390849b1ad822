# The workloads of EKS's add-ons, with the requests of their upstream charts.
vpc-cni:
  - {kind: DaemonSet, name: aws-node, hostNetwork: true, requests: {cpu: 50m}}
kube-proxy:
  - {kind: DaemonSet, name: kube-proxy, hostNetwork: true, requests: {cpu: 100m}}
eks-pod-identity-agent:
  - {kind: DaemonSet, name: eks-pod-identity-agent, hostNetwork: true, requests: {}}
coredns:
  - {kind: Deployment, name: coredns, hostNetwork: false, requests: {cpu: 100m, memory: 70Mi}}
aws-ebs-csi-driver:
  - {kind: DaemonSet, name: ebs-csi-node, hostNetwork: false, requests: {cpu: 30m, memory: 120Mi}}
  - {kind: Deployment, name: ebs-csi-controller, hostNetwork: false, requests: {cpu: 60m, memory: 240Mi}}
