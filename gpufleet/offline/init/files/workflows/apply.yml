# `pulumi up` on one stack, in the GitHub environment of its name.
name: Apply

on:
  workflow_call:
    inputs:
      stack:
        type: string
        required: true

permissions:
  contents: read
  id-token: write

jobs:
  up:
    runs-on: ubuntu-latest
    environment: ${{ inputs.stack }}
    # A run waits for those before it. Without `queue`, a new run would cancel the one that is waiting.
    concurrency:
      group: apply-${{ inputs.stack }}
      cancel-in-progress: false
      queue: max
    env:
      AWS_EC2_METADATA_DISABLED: "true"
      PULUMI_BACKEND_URL: ${{ vars.PULUMI_BACKEND_URL }}
      STACK: ${{ inputs.stack }}
    steps:
      - uses: actions/checkout@v6
        with:
          # The newest commit, so that a run that waited cannot undo a later one.
          ref: main
          persist-credentials: false
      - uses: ./.github/actions/setup
        with:
          role: ${{ vars.DEPLOY_ROLE }}
          region: ${{ vars.AWS_REGION }}
          # As long as a job may run. With expired credentials, Pulumi could neither save the state nor unlock it.
          seconds: ${{ vars.DEPLOY_ROLE_SECONDS || 21600 }}
      - run: pulumi up --stack "$STACK" --yes --non-interactive --suppress-outputs
