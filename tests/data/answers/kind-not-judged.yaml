# Command: gpufleet explain -f stack-lab.yaml kind-not-judged.yaml
# Right: 2 nodes of a10, $2.01/h, with a warning that KubeRay is not installed. Both pod templates are in the file. It
# does not mean TrainJob.
apiVersion: ray.io/v1
kind: RayJob
metadata: {name: sweep}
spec:
  entrypoint: python sweep.py
  rayClusterSpec:
    headGroupSpec:
      template: {spec: {containers: [{name: head, image: "registry.example.org/ray:1"}]}}
    workerGroupSpecs:
      - groupName: cards
        replicas: 2
        template: {spec: {containers: [{name: main, image: "registry.example.org/trainer:1", resources: {limits: {nvidia.com/gpu: 1}}}]}}
