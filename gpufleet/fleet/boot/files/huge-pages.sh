#!/bin/bash
# Usage: huge-pages COUNT
set -euo pipefail
sysctl -w "vm.nr_hugepages=$1"
count=$(sysctl -n vm.nr_hugepages)
((count >= $1)) || { echo "gpufleet: got $count of $1 huge pages"; exit 1; }
