name: Sandbox
description: Installs bubblewrap on Ubuntu and checks that it runs, so that its tests do not skip
runs:
  using: composite
  steps:
    - shell: bash
      # From 24.04 on, AppArmor denies bubblewrap the user namespaces that it needs.
      run: |
        sudo apt-get update -qq
        sudo apt-get install -y -qq bubblewrap
        sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
        bwrap --unshare-all --ro-bind / / true
