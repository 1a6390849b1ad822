# A notebook with one GPU on the `notebooks` group of the prod stack, as the form would make it.
#   kubectl apply -n YOUR-NAMESPACE -f examples/gpu-notebook.yaml
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: gpu-notebook-workspace}
spec:
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: 20Gi}}
---
apiVersion: kubeflow.org/v1
kind: Notebook
metadata:
  name: gpu-notebook
  labels: {access-ml-pipeline: "true"}  # lets kfp.Client() work
spec:
  template:
    spec:
      serviceAccountName: default-editor
      nodeSelector: {gpufleet/group: notebooks}
      containers:
        - name: gpu-notebook
          # CUDA 13. For a V100, use v1.10.0.
          image: ghcr.io/kubeflow/kubeflow/notebook-servers/jupyter-pytorch-cuda-full:v1.11.0
          resources:
            requests: {cpu: "2", memory: 8Gi}
            limits: {memory: 24Gi, nvidia.com/gpu: "1"}
          volumeMounts:
            - {name: workspace, mountPath: /home/jovyan}
            - {name: dshm, mountPath: /dev/shm}
      volumes:
        - {name: workspace, persistentVolumeClaim: {claimName: gpu-notebook-workspace}}
        - {name: dshm, emptyDir: {medium: Memory}}
