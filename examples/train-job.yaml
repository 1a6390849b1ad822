# An all-reduce over the eight V100s of one node of the prod stack's `train` group.
# It needs `trainer` in kubeflow.apps.
#   kubectl apply -n YOUR-NAMESPACE -f examples/train-job.yaml
apiVersion: trainer.kubeflow.org/v1alpha1
kind: TrainJob
metadata: {name: all-reduce}
spec:
  runtimeRef: {name: torch-distributed}
  trainer:
    numNodes: 1
    resourcesPerNode:
      limits: {nvidia.com/gpu: 8}
    command:
      - torchrun
      - --no-python
      - python
      - -c
      - |
        import os, torch, torch.distributed as group
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
        group.init_process_group("nccl")
        total = torch.ones(1, device="cuda")
        group.all_reduce(total)
        print(f"{total.item():.0f} GPUs answered")
        group.destroy_process_group()
  runtimePatches:
    - manager: example.org/researcher
      trainingRuntimeSpec:
        template:
          spec:
            replicatedJobs:
              - name: node
                template:
                  spec:
                    template:
                      spec:
                        nodeSelector: {gpufleet/group: train}
                        # NCCL needs more shared memory than a container's 64 MB.
                        volumes: [{name: dshm, emptyDir: {medium: Memory}}]
                        containers: [{name: node, volumeMounts: [{name: dshm, mountPath: /dev/shm}]}]
