# Kubeflow on minikube, with no AWS. docs/how-to/minikube.md has the steps.
config:
  gpufleet:cluster:
    kubeconfig: ~/.kube/config
    context: minikube
    # `minikube start --gpus all` brings its own.
    provided: [device-plugin, storage-class]
  gpufleet:kubeflow:
    version: "26.03.1"
    users: [researcher@example.com]
