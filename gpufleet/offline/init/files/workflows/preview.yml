# Runs a pull request's code, so it can write nothing. comment.yml posts what it finds.
name: Preview

on: pull_request

permissions:
  contents: read

concurrency:
  group: preview-${{ github.event.pull_request.number }}
  cancel-in-progress: true

defaults:
  run:
    shell: bash

env:
  AWS_EC2_METADATA_DISABLED: "true"

jobs:
  offline:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        stack: &stacks [dev]
    env:
      STACK: ${{ matrix.stack }}
    steps:
      - uses: actions/checkout@v6
        with:
          fetch-depth: 2
          persist-credentials: false
      - uses: ./.github/actions/setup
      - name: Check and plan
        # The checkout is the pull request merged into its base, so HEAD^1 is that base.
        run: |
          mkdir -p report
          status=0
          gpufleet check -s "$STACK" || status=1
          gpufleet plan -s "$STACK" --from HEAD^1 --markdown > "report/plan-$STACK.md" || status=1
          cat "report/plan-$STACK.md" >> "$GITHUB_STEP_SUMMARY"
          exit "$status"
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v6
        with:
          name: plan-${{ matrix.stack }}
          path: report
          overwrite: true

  pulumi:
    # A preview runs the pull request's Python with the role, so a fork gets none.
    if: vars.VIEWER_ROLE != '' && github.event.pull_request.head.repo.full_name == github.repository
    needs: offline
    runs-on: ubuntu-latest
    permissions:
      contents: read
      id-token: write
    strategy:
      fail-fast: false
      matrix:
        stack: *stacks
    env:
      STACK: ${{ matrix.stack }}
      PULUMI_BACKEND_URL: ${{ vars.PULUMI_BACKEND_URL }}
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: ./.github/actions/setup
        with:
          role: ${{ vars.VIEWER_ROLE }}
          region: ${{ vars.AWS_REGION }}
      - name: Preview
        # Only the counts leave the log.
        run: |
          mkdir -p report
          echo "it failed. See the log" > "report/pulumi-$STACK.txt"
          pulumi preview --stack "$STACK" --non-interactive --suppress-outputs --color never | tee preview.log
          sed -n '/^Resources:/,$p' preview.log | grep -oE '[0-9]+ (to [a-z]+|unchanged)' |
            paste -sd, | sed 's/,/, /g' > "report/pulumi-$STACK.txt"
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v6
        with:
          name: pulumi-${{ matrix.stack }}
          path: report
          overwrite: true
