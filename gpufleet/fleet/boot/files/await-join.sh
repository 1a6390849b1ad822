#!/bin/bash
# The CNI's pod writes its config, and only a node that has joined runs pods.
until systemctl -q is-active kubelet && compgen -G '/etc/cni/net.d/*.conflist' >/dev/null; do sleep 2; done
