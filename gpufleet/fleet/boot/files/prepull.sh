#!/bin/bash
# Usage: prepull IMAGE...
set -uo pipefail
# Where kubelet will look for them.
grep -Eq "snapshotter = .soci." /etc/containerd/config.toml && export CONTAINERD_SNAPSHOTTER=soci
# SOCI fetches the layers itself, with root's logins. It prefers them to kubelet's, so none may stay and expire.
export DOCKER_CONFIG=/root/.docker
declare -A regions=()
trap 'for host in "${!regions[@]}"; do nerdctl logout "https://$host"; done' EXIT
for image; do
  if [[ $image =~ ^([0-9]{12}\.dkr\.ecr\.([a-z0-9-]+)\.amazonaws\.com(\.cn)?)/ ]]; then
    regions[${BASH_REMATCH[1]}]=${BASH_REMATCH[2]}
  fi
done
for host in "${!regions[@]}"; do
  aws ecr get-login-password --region "${regions[$host]}" |
    nerdctl login --username AWS --password-stdin "https://$host"
done
for image; do
  nerdctl --namespace k8s.io pull --quiet "$image" || echo "gpufleet: could not prepull $image" &
done
wait
