# What every sandbox cluster starts with.

# AmazonEKSViewPolicy, whose rules are those of Kubernetes's own `view` role.
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRoleBinding
  metadata: {name: "eks:view"}
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: view}
  subjects: [{apiGroup: rbac.authorization.k8s.io, kind: Group, name: "eks:view"}]

# AmazonEKSAdminViewPolicy.
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRole
  metadata: {name: "eks:admin-view"}
  rules: [{apiGroups: ["*"], resources: ["*"], verbs: [get, list, watch]}]
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRoleBinding
  metadata: {name: "eks:admin-view"}
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "eks:admin-view"}
  subjects: [{apiGroup: rbac.authorization.k8s.io, kind: Group, name: "eks:admin-view"}]

# A real API server cannot call a webhook that has no caBundle yet, and so refuses the write.
# These policies take each webhook configuration as their parameter, and refuse the same writes.
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicy
  metadata: {name: validating-webhooks-are-ready}
  spec:
    paramKind: {apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration}
    <<: &policy
      matchConstraints:
        resourceRules: [{apiGroups: ["*"], apiVersions: ["*"], operations: [CREATE, UPDATE], resources: ["*"]}]
      variables:
        - {name: own, expression: "object.?metadata.?labels.orValue({})"}
        - name: around
          expression: "namespaceObject == null ? variables.own : namespaceObject.metadata.?labels.orValue({})"
      validations:
        - messageExpression: "'failed calling webhook of ' + params.metadata.name + ': it has no caBundle yet'"
          expression: >-
            !has(params.webhooks) || params.webhooks.all(w,
              has(w.clientConfig.caBundle) || w.failurePolicy == 'Ignore' || !has(w.rules)
              || !w.rules.exists(r,
                r.operations.exists(x, x in ['*', request.operation])
                && r.apiGroups.exists(x, x in ['*', request.resource.group])
                && r.resources.exists(x, x in ['*', '*/*', request.resource.resource]))
              || ![[dyn(w.namespaceSelector), dyn(variables.around)], [dyn(w.objectSelector), dyn(variables.own)]].all(p,
                p[0].?matchLabels.orValue({}).all(k, k in p[1] && p[1][k] == p[0].matchLabels[k])
                && p[0].?matchExpressions.orValue([]).all(e,
                  e.operator in ['Exists', 'DoesNotExist']
                    ? (e.key in p[1]) == (e.operator == 'Exists')
                    : (e.key in p[1] && p[1][e.key] in e.values) == (e.operator == 'In'))))
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicy
  metadata: {name: mutating-webhooks-are-ready}
  spec:
    paramKind: {apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration}
    <<: *policy
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicyBinding
  metadata: {name: validating-webhooks-are-ready}
  spec:
    policyName: validating-webhooks-are-ready
    <<: &binding
      paramRef: {selector: {}, parameterNotFoundAction: Allow}
      validationActions: [Deny]
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicyBinding
  metadata: {name: mutating-webhooks-are-ready}
  spec:
    policyName: mutating-webhooks-are-ready
    <<: *binding
