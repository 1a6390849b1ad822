# Adds two vectors on a GPU, waking a group if need be. Its log ends with "Test PASSED".
#   kubectl apply -f examples/vector-add.yaml && kubectl logs -f --pod-running-timeout=20m vector-add
apiVersion: v1
kind: Pod
metadata: {name: vector-add}
spec:
  restartPolicy: Never
  containers:
    - name: vector-add
      image: nvcr.io/nvidia/k8s/cuda-sample:vectoradd-cuda12.5.0
      resources:
        limits: {nvidia.com/gpu: 1}
