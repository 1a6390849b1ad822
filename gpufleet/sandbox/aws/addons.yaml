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
aws-efs-csi-driver:
  - {kind: DaemonSet, name: efs-csi-node, hostNetwork: true, requests: {}}
  - {kind: Deployment, name: efs-csi-controller, hostNetwork: false, requests: {}}
aws-fsx-csi-driver:
  - {kind: DaemonSet, name: fsx-csi-node, hostNetwork: true, requests: {cpu: 30m, memory: 192Mi}}
  - {kind: Deployment, name: fsx-csi-controller, hostNetwork: false, requests: {cpu: 40m, memory: 224Mi}}
aws-mountpoint-s3-csi-driver:
  - {kind: DaemonSet, name: s3-csi-node, hostNetwork: false, requests: {cpu: 30m, memory: 120Mi}}
eks-node-monitoring-agent:
  - {kind: DaemonSet, name: eks-node-monitoring-agent, hostNetwork: true, requests: {cpu: 10m, memory: 30Mi}}
metrics-server:
  - {kind: Deployment, name: metrics-server, hostNetwork: false, requests: {cpu: 100m, memory: 200Mi}}
