#!/usr/bin/env bash
# `ray start` for a node of any cluster, without telemetry and without the head's probe of cloud metadata addresses.
# Options go to `ray start`. Every node and client needs the same token: `ray get-auth-token --generate`.
set -euo pipefail
. "$(dirname "$0")/privacy.env"

# The head skips the probe only if its home holds a cluster config. Jobs inherit that home, so what they need from
# the real one is named first.
export HF_HOME=${HF_HOME:-${XDG_CACHE_HOME:-$HOME/.cache}/huggingface}
export PYTHONUSERBASE=${PYTHONUSERBASE:-$HOME/.local}
export AWS_SHARED_CREDENTIALS_FILE=${AWS_SHARED_CREDENTIALS_FILE:-$HOME/.aws/credentials}
[ -n "${RAY_AUTH_TOKEN:-}" ] || export RAY_AUTH_TOKEN_PATH=${RAY_AUTH_TOKEN_PATH:-$HOME/.ray/auth_token}
HOME=$(mktemp -d "${RAY_TMPDIR:-${TMPDIR:-/tmp}}/caue-XXXXXX")
export HOME
echo '{}' > "$HOME/ray_bootstrap_config.yaml"

exec ray start --disable-usage-stats "$@"
