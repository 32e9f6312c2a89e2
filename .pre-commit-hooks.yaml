# The checks that concern the code, not the machine. See docs/guards.md.
- id: ridgeline-seals
  name: sealed files are intact
  entry: ridgeline seal --check --no-daemon
  language: python
  pass_filenames: false
  always_run: true
  stages: [pre-commit, manual]
- id: ridgeline-test-config
  name: test configuration is as sealed
  entry: ridgeline guard G1 --no-daemon
  language: python
  pass_filenames: false
  always_run: true
  stages: [pre-commit, manual]
- id: ridgeline-edits
  name: staged edits add no stub, syntax error or gutted test
  entry: ridgeline guard edit --staged --no-daemon
  language: python
  pass_filenames: false
  always_run: true
  stages: [pre-commit, manual]
