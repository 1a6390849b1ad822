# Builds the programs that `make official` tests with, from the Go modules pinned in each folder.
OUT := $(abspath ../.gpufleet/bin)
# Without debug information the build is quicker, and the programs are smaller.
BUILD := go build -gcflags=all=-dwarf=false
ENGINE := github.com/pulumi/pulumi/pkg/v3
PLUGIN := github.com/pulumi/pulumi-kubernetes/provider/v4
# The plugin's module has no release tag. Its go.mod names the SDK of this release.
PLUGIN_VERSION := v4.24.0

all: $(OUT)/pulumi $(OUT)/pulumi-resource-kubernetes

$(OUT)/pulumi: engine/go.mod engine/go.sum
	cd engine && $(BUILD) -o $@ -ldflags "-s -w \
	  -X github.com/pulumi/pulumi/sdk/v3/go/common/version.Version=$$(go list -m -f '{{.Version}}' $(ENGINE))" \
	  $(ENGINE)/cmd/pulumi

$(OUT)/pulumi-resource-kubernetes: kubernetes/go.mod kubernetes/go.sum kubernetes/main.go
	cd kubernetes && $(BUILD) -o $@ -ldflags "-s -w -X $(PLUGIN)/pkg/version.Version=$(PLUGIN_VERSION)" .
