# Command: gpufleet explain -f stack-lab.yaml nested-unknown-field.yaml
# Right: refused: unknown field securityContext.readOnlyRootFileSystem. explain.md says that it applies the API
# server's rule for unknown fields.
apiVersion: v1
kind: Pod
metadata: {name: typo}
spec:
  containers:
    - {name: main, image: "registry.example.org/trainer:1", resources: {limits: {nvidia.com/gpu: 1}}, securityContext: {readOnlyRootFileSystem: true}}
