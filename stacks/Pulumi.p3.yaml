# AWS has retired p3.2xlarge, so this stack is for the sandbox: on a real account the preview stops
# and names the type's successors. Start from dev or prod there.
config:
  aws:region: eu-west-2
  gpufleet:cluster:
    name: lab-p3
    version: "1.36"
    zone: eu-west-2a
    admins: ["arn:aws:iam::123456789012:role/platform"]
  gpufleet:groups:
    gpu-workers:
      instanceTypes: p3.2xlarge
      minSize: 0
      maxSize: 1
      diskSize: 120
      diskType: gp2
      ami: v20260714
      taints: ["example.org/dedicated=gpu:NoSchedule"]
      hooks:
        - name: container-sees-gpus
          container:
            image: public.ecr.aws/amazonlinux/amazonlinux:2023-minimal
            command: [chroot, /rootfs, nvidia-smi, -L]
        - name: exclusive-gpus
          timeout: 1m
          unit: |
            [Unit]
            Description=Allow one process at a time on each GPU
            [Service]
            ExecStart=/usr/bin/env nvidia-smi --compute-mode=EXCLUSIVE_PROCESS
  gpufleet:nodeAgents: [stacks/agents/fuse-daemonset.yaml]
  gpufleet:kubeflow:
    version: "26.03.1"
    users: [researcher@example.com]
