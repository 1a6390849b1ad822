# Command: gpufleet explain -f stack-lab.yaml elastic-replicas.yaml
# Right: 3 nodes of a10, $3.02/h. The operator starts `replicas` workers; minReplicas is only the floor.
apiVersion: kubeflow.org/v1
kind: PyTorchJob
metadata: {name: tune}
spec:
  elasticPolicy: {rdzvBackend: c10d, minReplicas: 1, maxReplicas: 4}
  pytorchReplicaSpecs:
    Worker:
      replicas: 3
      template:
        spec:
          containers:
            - {name: pytorch, image: "registry.example.org/trainer:1", resources: {limits: {nvidia.com/gpu: 1}}}
