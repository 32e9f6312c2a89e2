# For GitHub Actions: copy it to .github/workflows/, and set the variable RIDGELINE_SOURCE to Ridgeline's git URL.
name: guards
on: pull_request
permissions:
  contents: read
jobs:
  guards:
    runs-on: ubuntu-latest
    env:
      RIDGELINE_NO_DAEMON: "1"
      RIDGELINE_SOURCE: ${{ vars.RIDGELINE_SOURCE }}
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # the edit check needs the commit that the branch started from
      - run: pipx install "git+$RIDGELINE_SOURCE"
      - run: ridgeline seal --check
      - run: ridgeline guard G1
      - run: ridgeline guard edit --since "origin/$GITHUB_BASE_REF"
