# The device plugin and Kubeflow in a cluster that a kubeconfig reaches.
config:
  gpufleet:cluster: {kubeconfig: .gpufleet/sandbox/kubeconfig, context: lab, provided: [storage-class]}
  gpufleet:kubeflow:
    version: "26.03.1"
    apps: [notebooks]
    users: [researcher@example.com]
    registryMirror: registry.example.org/mirror
    source: kubeflow-source
