# What the roles in `kubeflow.access` may do: `kubectl port-forward` to the gateway's Service.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: gpufleet-gateway-access, namespace: istio-system}
rules:
  - {apiGroups: [""], resources: [services], resourceNames: [istio-ingressgateway], verbs: [get]}
  - {apiGroups: [""], resources: [pods], verbs: [get, list]}
  - {apiGroups: [""], resources: [pods/portforward], verbs: [create, get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: gpufleet-gateway-access, namespace: istio-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: gpufleet-gateway-access}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: Group, name: "gpufleet:gateway-access"}]
---
# A Role cannot name a Deployment's pods, so it would open istiod's ports too.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: gpufleet-gateway-access}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CONNECT], resources: [pods/portforward]}]
  validations:
    - expression: >-
        !('gpufleet:gateway-access' in request.userInfo.groups) || request.name.startsWith('istio-ingressgateway-')
      message: this role may forward ports to the gateway only
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: gpufleet-gateway-access}
spec:
  policyName: gpufleet-gateway-access
  validationActions: [Deny]
