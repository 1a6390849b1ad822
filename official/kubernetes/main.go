// This command serves Pulumi's official Kubernetes plugin.
//
// The plugin's own command embeds a generated schema that its Go module lacks. Pulumi reads the schema
// only to generate SDKs and to convert programs, so an empty schema changes nothing in a deployment.
package main

import (
	"github.com/pulumi/pulumi-kubernetes/provider/v4/pkg/provider"
	"github.com/pulumi/pulumi-kubernetes/provider/v4/pkg/version"
)

func main() {
	provider.Serve("kubernetes", version.Version, []byte("{}"), []byte("{}"))
}
