# Which of upstream's objects goes in which Helm release.
#
# Helm deletes an object that moves between releases, and only a release of the same name adopts a
# kept object again. So never rename a release, and never edit a rule so that an object moves.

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
  users: []  # made by gpufleet

# Each release, in install order, with those that must be ready before it.
releases:
  kubeflow-namespaces: []
  kubeflow-cert-manager-crds: []
  kubeflow-istio-crds: []
  kubeflow-auth-crds: []
  kubeflow-dashboard-crds: []
  kubeflow-notebooks-crds: []
  kubeflow-pipelines-crds: []
  kubeflow-base: [kubeflow-namespaces]
  kubeflow-cert-manager: [kubeflow-namespaces, kubeflow-cert-manager-crds]
  kubeflow-istio: [kubeflow-namespaces, kubeflow-istio-crds]
  kubeflow-issuer: [kubeflow-cert-manager]
  kubeflow-gateway: [kubeflow-istio]
  kubeflow-auth: [kubeflow-gateway, kubeflow-auth-crds]
  kubeflow-dashboard: [kubeflow-base, kubeflow-issuer, kubeflow-gateway, kubeflow-dashboard-crds]
  kubeflow-notebooks: [kubeflow-base, kubeflow-issuer, kubeflow-gateway, kubeflow-notebooks-crds]
  kubeflow-pipelines: [kubeflow-base, kubeflow-issuer, kubeflow-gateway, kubeflow-pipelines-crds]
  kubeflow-pipelines-profiles: [kubeflow-pipelines]
  kubeflow-users: [kubeflow-auth, kubeflow-dashboard, kubeflow-notebooks, kubeflow-pipelines-profiles]

# Patterns over "component apiVersion Kind/namespace/name". The first that matches decides.
placement:
  "users *": kubeflow-users
  "* v1 Namespace/*": kubeflow-namespaces
  "* apiextensions.k8s.io/* CustomResourceDefinition/*": kubeflow-{component}-crds
  "cert-manager cert-manager.io/* *": kubeflow-issuer
  "istio *.istio.io/* *": kubeflow-gateway
  "istio * */istio-system/istio-ingressgateway*": kubeflow-gateway
  "pipelines metacontroller.k8s.io/* *": kubeflow-pipelines-profiles
  "*": kubeflow-{component}
