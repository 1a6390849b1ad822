name: Deploy

on:
  push:
    branches: [main]
  workflow_dispatch:

permissions:
  contents: read
  id-token: write

jobs:
  dev:
    if: vars.PULUMI_BACKEND_URL != ''
    uses: ./.github/workflows/apply.yml
    with:
      stack: dev
