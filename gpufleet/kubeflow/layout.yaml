# Which of upstream's objects goes in which Helm release.
#
# Helm deletes an object that moves between releases, and only a release of the same name adopts a
# kept object again. So never rename a release, and never edit a rule so that an object moves.

# A component with an app's name is installed only with that app.
components:
  cert-manager: [common/cert-manager/base, common/cert-manager/overlays/kubeflow]
  istio:
    - common/istio/istio-crds/base
    - common/istio/istio-namespace/base
    - common/istio/istio-install/overlays/oauth2-proxy
    - common/istio/kubeflow-istio-resources/base
  auth: [common/oauth2-proxy/overlays/m2m-dex-only, common/dex/overlays/oauth2-proxy]
  base: [common/kubeflow-namespace/base, common/kubeflow-roles/base]
  dashboard: [applications/dashboard/overlays/istio]
  notebooks: [applications/notebooks-v1/overlays/istio]
  pipelines: [applications/pipeline/overlays]
  trainer: [applications/trainer/overlays]
  katib: [applications/katib/upstream/installs/katib-with-kubeflow]
  spark: [applications/spark/spark-operator/overlays/kubeflow]

# Each release, in install order, with those that must be ready before it. An empty one is left out.
# NAME/webhooks is that release, and also a caBundle in each of its webhooks.
releases:
  kubeflow-namespaces: []
  kubeflow-cert-manager-crds: []
  kubeflow-istio-crds: []
  # These two hold no custom resource, and their controllers wait for their own CRDs to appear.
  kubeflow-cert-manager: [kubeflow-namespaces]
  kubeflow-istio: [kubeflow-namespaces]

  # Every pod waits for the webhooks of the two above. These stay out of their way, and fill that wait.
  kubeflow-base: &meanwhile [kubeflow-cert-manager, kubeflow-cert-manager-crds, kubeflow-istio, kubeflow-istio-crds]
  kubeflow-auth-crds: *meanwhile
  kubeflow-dashboard-crds: *meanwhile
  kubeflow-notebooks-crds: *meanwhile
  kubeflow-pipelines-crds: *meanwhile
  kubeflow-trainer-crds: *meanwhile
  kubeflow-trainer-runtime-crds: *meanwhile
  kubeflow-katib-crds: *meanwhile
  kubeflow-spark-crds: *meanwhile
  kubeflow-dashboard-rules: *meanwhile
  kubeflow-notebooks-rules: *meanwhile
  kubeflow-pipelines-rules: *meanwhile
  kubeflow-auth: [kubeflow-istio, kubeflow-auth-crds]

  kubeflow-issuer: [kubeflow-cert-manager/webhooks, kubeflow-cert-manager-crds]
  kubeflow-gateway: [kubeflow-istio/webhooks, kubeflow-istio-crds]
  kubeflow-dashboard:
    [kubeflow-istio/webhooks, kubeflow-base, kubeflow-issuer, kubeflow-dashboard-crds, kubeflow-dashboard-rules]
  kubeflow-notebooks:
    [kubeflow-istio/webhooks, kubeflow-base, kubeflow-issuer, kubeflow-notebooks-crds, kubeflow-notebooks-rules]
  kubeflow-pipelines:
    [kubeflow-istio/webhooks, kubeflow-base, kubeflow-issuer, kubeflow-pipelines-crds, kubeflow-pipelines-rules]
  kubeflow-trainer: [kubeflow-istio/webhooks, kubeflow-base, kubeflow-trainer-crds, kubeflow-trainer-runtime-crds]
  kubeflow-katib: [kubeflow-istio/webhooks, kubeflow-base, kubeflow-issuer, kubeflow-katib-crds]
  kubeflow-spark: [kubeflow-istio/webhooks, kubeflow-base, kubeflow-spark-crds]

  kubeflow-pipelines-profiles: [kubeflow-pipelines]
  kubeflow-trainer-runtimes: [kubeflow-trainer/webhooks]
  kubeflow-users: [kubeflow-gateway, kubeflow-auth, kubeflow-dashboard, kubeflow-pipelines-profiles]

# Regular expressions for the start of "component apiVersion Kind/namespace/name". The first match decides.
placement:
  'users ': kubeflow-users
  '\S+ v1 Namespace/': kubeflow-namespaces
  # Helm keeps a release in one Secret of at most 1 MiB.
  'trainer \S+ CustomResourceDefinition/\w*trainingruntimes\.': kubeflow-trainer-runtime-crds
  '\S+ \S+ CustomResourceDefinition/': kubeflow-{component}-crds
  'cert-manager cert-manager\.io/': kubeflow-issuer
  'istio (\w+\.istio\.io/|\S+ \w+/istio-system/istio-ingressgateway)': kubeflow-gateway
  'pipelines metacontroller\.k8s\.io/': kubeflow-pipelines-profiles
  'trainer trainer\.kubeflow\.org/': kubeflow-trainer-runtimes
  '(dashboard|notebooks|pipelines) (rbac\.|networking\.|security\.|v1 ServiceAccount/)': kubeflow-{component}-rules
  '': kubeflow-{component}
