#!/bin/bash
set -euo pipefail
# A failure here would not stop the node joining. So kubelet's requirements are written first, and
# are loaded whatever happens: a unit that is missing then keeps kubelet from starting.
trap 'systemctl daemon-reload' EXIT
put() { install -D -m "$1" /dev/stdin "$2"; }
