#!/bin/bash
# Usage: mig-layout PROFILE EACH_GPU TOTAL
set -euo pipefail
fail() { echo "gpufleet: MIG layout failed: $*"; exit 1; }
is_on() { [[ $(nvidia-smi --query-gpu=mig.mode.current --format=csv,noheader | sort -u) == Enabled ]]; }

is_on || nvidia-smi -mig 1 || true
if ! is_on; then
  # An A100 needs a reset for this, which a virtual machine gets only by a reboot.
  [[ ! -e $0.rebooted ]] || fail "MIG mode is still off after a reboot"
  touch "$0.rebooted"
  echo "gpufleet: rebooting to turn MIG on"
  systemctl reboot
  sleep infinity
fi
nvidia-smi mig -dci >/dev/null || true
nvidia-smi mig -dgi >/dev/null || true
profiles=$1
for ((made = 1; made < $2; made++)); do profiles+=",$1"; done
nvidia-smi mig -cgi "$profiles" -C
count=$(nvidia-smi -L | grep -c ' MIG ' || true)
((count == $3)) || fail "made $count of $3 devices"
