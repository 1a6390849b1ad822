"""Serves one adapter to the Pulumi engine, which reads the port from our first line."""

import os
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import grpc
from pulumi.runtime.proto import provider_pb2_grpc

from gpufleet.sandbox.plugins.adapter import UNLIMITED_MESSAGES, Adapter
from gpufleet.sandbox.plugins.bridge import Bridge
from gpufleet.sandbox.plugins.kubernetes import Kubernetes
from gpufleet.sandbox.plugins.servicer import Servicer
from gpufleet.sandbox.processes import LOOPBACK


def main(name: str) -> None:
    engine = os.getppid()
    adapter: Adapter = Kubernetes() if name == "kubernetes" else Bridge(name)
    server = grpc.server(ThreadPoolExecutor(32), options=UNLIMITED_MESSAGES)
    provider_pb2_grpc.add_ResourceProviderServicer_to_server(Servicer(name, adapter), server)
    print(server.add_insecure_port(f"{LOOPBACK}:0"), flush=True)
    server.start()
    # A current engine ends us with SIGINT, which Terraform's providers ignore. An engine that is killed
    # cannot end us at all. Either way we end with it, and take Helm or the provider along.
    with suppress(KeyboardInterrupt):
        while os.getppid() == engine:
            time.sleep(0.5)
    if os.getpgrp() == os.getpid():
        os.killpg(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    main(sys.argv[1])
