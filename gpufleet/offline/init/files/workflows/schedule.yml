# Puts dev to sleep at night and wakes it on weekday mornings. The mode is committed, so a merge in
# between applies it again and wakes nothing.
name: Schedule

on:
  schedule:
    - cron: "0 20 * * *"
    - cron: "0 6 * * 1-5"

permissions:
  contents: write
  id-token: write

jobs:
  switch:
    if: vars.PULUMI_BACKEND_URL != ''
    runs-on: ubuntu-latest
    environment: dev
    concurrency:
      group: apply-dev
      cancel-in-progress: false
      queue: max
    env:
      AWS_EC2_METADATA_DISABLED: "true"
      PULUMI_BACKEND_URL: ${{ vars.PULUMI_BACKEND_URL }}
      STACK: dev
      IS_MORNING: ${{ github.event.schedule == '0 6 * * 1-5' }}
    steps:
      - uses: actions/checkout@v6
        with:
          ref: main
      - uses: ./.github/actions/setup
        with:
          role: ${{ vars.DEPLOY_ROLE }}
          region: ${{ vars.AWS_REGION }}
          # As long as a job may run. With expired credentials, Pulumi could neither save the state nor unlock it.
          seconds: ${{ vars.DEPLOY_ROLE_SECONDS || 21600 }}
      - name: Switch
        # A stack that someone has hibernated stays so.
        run: |
          if [[ $IS_MORNING != true ]]; then
            gpufleet sleep -s "$STACK" --yes
          elif [[ $(pulumi config get gpufleet:mode --stack "$STACK" || true) == asleep ]]; then
            gpufleet wake -s "$STACK" --yes
          fi
      - name: Commit
        # Also after a failure: once the file is edited, the next `pulumi up` must complete the change.
        if: ${{ !cancelled() }}
        run: |
          git diff --quiet && exit
          git config user.name "github-actions[bot]"
          git config user.email "41898282+github-actions[bot]@users.noreply.github.com"
          verb=$([[ $IS_MORNING == true ]] && echo "Wake $STACK" || echo "Put $STACK to sleep")
          git commit --all --message "$verb"
          git pull --rebase
          git push
