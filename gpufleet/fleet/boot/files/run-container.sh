#!/bin/bash
# Usage: run-container NAME IMAGE [ARGUMENT...]
set -euo pipefail
image=$2
if [[ $image =~ ^([0-9]{12}\.dkr\.ecr\.([a-z0-9-]+)\.amazonaws\.com(\.cn)?)/ ]]; then
  DOCKER_CONFIG=$(mktemp -d)
  export DOCKER_CONFIG
  trap 'rm -r "$DOCKER_CONFIG"' EXIT
  aws ecr get-login-password --region "${BASH_REMATCH[2]}" |
    nerdctl login --username AWS --password-stdin "https://${BASH_REMATCH[1]}"
fi
nerdctl run --rm --name "$1" --privileged --net host --pid host --volume /:/rootfs "${@:2}"
