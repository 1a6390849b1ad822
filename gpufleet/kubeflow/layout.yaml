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
releases:
  kubeflow-namespaces: []
  kubeflow-cert-manager-crds: []
  kubeflow-istio-crds: []
  kubeflow-cert-manager: [kubeflow-namespaces, kubeflow-cert-manager-crds]
  kubeflow-istio: [kubeflow-namespaces, kubeflow-istio-crds]
  # Everything waits for the two above, so these stay out of their way and fill that wait.
  kubeflow-base: &second [kubeflow-namespaces, kubeflow-cert-manager-crds, kubeflow-istio-crds]
  kubeflow-auth-crds: *second
  kubeflow-dashboard-crds: *second
  kubeflow-notebooks-crds: *second
  kubeflow-pipelines-crds: *second
  kubeflow-trainer-crds: *second
  kubeflow-trainer-runtime-crds: *second
  kubeflow-katib-crds: *second
  kubeflow-spark-crds: *second
  kubeflow-issuer: [kubeflow-cert-manager]
  kubeflow-gateway: [kubeflow-istio]
  kubeflow-auth: [kubeflow-istio, kubeflow-auth-crds]
  kubeflow-dashboard: [kubeflow-base, kubeflow-issuer, kubeflow-istio, kubeflow-dashboard-crds]
  kubeflow-notebooks: [kubeflow-base, kubeflow-issuer, kubeflow-istio, kubeflow-notebooks-crds]
  kubeflow-pipelines: [kubeflow-base, kubeflow-issuer, kubeflow-istio, kubeflow-pipelines-crds]
  kubeflow-trainer: [kubeflow-base, kubeflow-istio, kubeflow-trainer-crds, kubeflow-trainer-runtime-crds]
  kubeflow-katib: [kubeflow-base, kubeflow-issuer, kubeflow-istio, kubeflow-katib-crds]
  kubeflow-spark: [kubeflow-base, kubeflow-istio, kubeflow-spark-crds]
  kubeflow-pipelines-profiles: [kubeflow-pipelines]
  kubeflow-trainer-runtimes: [kubeflow-trainer]
  kubeflow-users: [kubeflow-gateway, kubeflow-auth, kubeflow-dashboard, kubeflow-pipelines-profiles]

# Patterns over "component apiVersion Kind/namespace/name". The first that matches decides.
placement:
  "users *": kubeflow-users
  "* v1 Namespace/*": kubeflow-namespaces
  # Helm keeps a release in one Secret of at most 1 MiB.
  "trainer * CustomResourceDefinition/*trainingruntimes.*": kubeflow-trainer-runtime-crds
  "* apiextensions.k8s.io/* CustomResourceDefinition/*": kubeflow-{component}-crds
  "cert-manager cert-manager.io/* *": kubeflow-issuer
  "istio *.istio.io/* *": kubeflow-gateway
  "istio * */istio-system/istio-ingressgateway*": kubeflow-gateway
  "pipelines metacontroller.k8s.io/* *": kubeflow-pipelines-profiles
  "trainer trainer.kubeflow.org/* *": kubeflow-trainer-runtimes
  "*": kubeflow-{component}
