# What `status`, `explain --pod` and `check --live` read beyond EKS's view policy, which leaves out Secrets.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: gpufleet-viewers}
rules:
  - {apiGroups: [""], resources: [nodes, persistentvolumes], verbs: [get, list, watch]}
  - {apiGroups: [storage.k8s.io], resources: [storageclasses], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: gpufleet-viewers}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: gpufleet-viewers}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: Group, name: "gpufleet:viewers"}]
---
# The GPU metrics of dcgm-exporter. In a user's namespace, this right would open the user's notebook.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: gpufleet-viewers, namespace: kube-system}
rules: [{apiGroups: [""], resources: [pods/proxy], verbs: [get]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: gpufleet-viewers, namespace: kube-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: gpufleet-viewers}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: Group, name: "gpufleet:viewers"}]
