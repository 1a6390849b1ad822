apiVersion: v1
kind: ServiceAccount
metadata: {name: node-repair, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: node-repair}
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [list, patch]}
  - {apiGroups: [""], resources: [pods], verbs: [list]}
  - {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: node-repair}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: node-repair}
subjects: [{kind: ServiceAccount, name: node-repair, namespace: kube-system}]
---
# Kubernetes keeps the events of nodes in the default namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: node-repair, namespace: default}
rules: [{apiGroups: [""], resources: [events], verbs: [create]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: node-repair, namespace: default}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: node-repair}
subjects: [{kind: ServiceAccount, name: node-repair, namespace: kube-system}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: node-repair, namespace: kube-system}
rules: [{apiGroups: [""], resources: [configmaps], resourceNames: [node-repair-history], verbs: [get, patch]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: node-repair, namespace: kube-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: node-repair}
subjects: [{kind: ServiceAccount, name: node-repair, namespace: kube-system}]
---
# The loop writes the times of its repairs here, so that its hourly limit survives a restart.
apiVersion: v1
kind: ConfigMap
metadata: {name: node-repair-history, namespace: kube-system}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: node-repair, namespace: kube-system}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: node-repair, namespace: kube-system}
spec:
  replicas: 1
  # Two loops at once could each start a repair.
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/name: node-repair}
  template:
    metadata:
      labels: {app.kubernetes.io/name: node-repair}
    spec:
      serviceAccountName: node-repair
      priorityClassName: system-cluster-critical
      securityContext:
        runAsNonRoot: true
        runAsUser: 65534
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: node-repair
          # AWS's own Python image, which has boto3.
          image: public.ecr.aws/lambda/python:3.13.2026.09.28.23
          command: [/var/lang/bin/python3, /app/repair.py]
          resources:
            requests: {cpu: 10m, memory: 128Mi}
            limits: {memory: 256Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts: [{name: script, mountPath: /app, readOnly: true}]
      volumes: [{name: script, configMap: {name: node-repair}}]
