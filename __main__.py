"""The Pulumi program. Its settings are in stacks/Pulumi.<stack>.yaml."""

import pulumi

from gpufleet.components import GpuFleet, GpuFleetArgs

fleet = GpuFleet("fleet", GpuFleetArgs.from_stack_config())

pulumi.export("clusterName", fleet.cluster_name)
pulumi.export("kubeconfig", fleet.kubeconfig)
pulumi.export("groups", fleet.groups)
pulumi.export("kubeflowPasswords", fleet.kubeflow_passwords)
