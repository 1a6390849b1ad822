#!/bin/bash
# Boots a pretend node under the real systemd, in namespaces of its own. Usage: machine.sh FOLDER
# FOLDER/etc is the node's /etc, FOLDER/bin holds its fake programs, and FOLDER/driver is /proc/driver.
set -euo pipefail
export NODE=$1
mount -t tmpfs tmpfs /run
mkdir -p /run/systemd/{system,journal} /run/user
mount -t cgroup2 cgroup2 /sys/fs/cgroup
mount --bind "$NODE/etc" /etc
mount --bind "$NODE/bin" /usr/local/sbin
mount --bind "$NODE/driver" /proc/driver

"$2" "$(dirname "$0")/journal.py" >>"$NODE/journal" &
export PATH=/usr/local/sbin:/usr/bin:/bin XDG_RUNTIME_DIR=/run/user SYSTEMD_UNIT_PATH=/etc/systemd/system
until [[ -S /run/systemd/journal/stdout ]]; do sleep 0.02; done
/lib/systemd/systemd --user &
until systemctl is-active default.target &>/dev/null; do
  kill -0 $!
  sleep 0.02
done

# cloud-init runs the user data on the first boot alone, and nodeadm starts kubelet whatever its result.
if [[ -e $NODE/user-data.sh ]]; then
  bash "$NODE/user-data.sh" || true
  rm "$NODE/user-data.sh"
fi
systemctl start kubelet || true
while [[ $(systemctl list-jobs --no-legend) ]]; do sleep 0.05; done
