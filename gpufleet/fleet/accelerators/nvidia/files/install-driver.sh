#!/bin/bash
# Usage: install-driver BRANCH open|proprietary [GPU_WITH_NVSWITCH...]
set -euo pipefail
branch=$1
if [[ ! -e /etc/gpufleet/driver-installed ]]; then
  kernel=$(rpm -qf --qf '%{NAME}' "/boot/vmlinuz-$(uname -r)")
  kernel=${kernel%-core}
  dnf -y install dkms "$kernel"-{devel,headers,modules-extra,modules-extra-common}-"$(uname -r)"
  arch=$(uname -m)
  dnf config-manager --add-repo \
    "https://developer.download.nvidia.com/compute/cuda/repos/amzn2023/${arch/aarch64/sbsa}/cuda-amzn2023.repo"
  options=(-y '--setopt=*.gpgcheck=1' '--setopt=*.module_hotfixes=true')

  module=kmod-nvidia-open-dkms
  if [[ $2 == proprietary ]]; then
    module=kmod-nvidia-latest-dkms
    echo 'options nvidia NVreg_EnableGpuFirmware=0' >/etc/modprobe.d/gpufleet.conf
  fi
  version=$(dnf -q "${options[@]}" repoquery --latest-limit=1 --qf '%{version}' "$module-$branch.*")
  [[ $version ]] || { echo "gpufleet: NVIDIA's repository has no driver $branch"; exit 1; }
  packages=({"$module",nvidia-driver-cuda,nvidia-persistenced}-"$version" nvidia-container-toolkit)
  if (($# > 2)); then
    fabric=nvidia-fabricmanager
    ((branch >= 580)) || fabric=nvidia-fabric-manager
    packages+=("$fabric-$version" libibumad infiniband-diags nvlsm)
  fi
  dnf "${options[@]}" install "${packages[@]}"

  # nodeadm chose runc before the NVIDIA runtime was there. Kubelet has not started yet.
  nodeadm init --skip run
  systemctl restart containerd
  touch /etc/gpufleet/driver-installed
fi
modprobe -a nvidia nvidia-uvm
systemctl start nvidia-persistenced
if (($# > 2)); then
  modprobe ib_umad
  # The GPU check waits for it on the types that need it.
  systemctl start --no-block nvidia-fabricmanager
fi
