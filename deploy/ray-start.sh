#!/usr/bin/env bash
# `ray start` for a node of any cluster, without telemetry and without the head's probe of cloud metadata addresses.
# Options go to `ray start`. Every node and client needs the same token: `ray get-auth-token --generate`.
set -euo pipefail
. "$(dirname "$0")/privacy.env"
umask "$([ -n "${CAUE_GROUP:-}" ] && echo 007 || echo 077)" # Ray spills notes to its scratch folder.

# The head skips the probe only if its home holds a cluster config. Jobs inherit that home, so what they need from
# the real one is named or linked first.
export HF_HOME=${HF_HOME:-${XDG_CACHE_HOME:-$HOME/.cache}/huggingface}
export PYTHONUSERBASE=${PYTHONUSERBASE:-$HOME/.local}
[ -n "${RAY_AUTH_TOKEN:-}" ] || export RAY_AUTH_TOKEN_PATH=${RAY_AUTH_TOKEN_PATH:-$HOME/.ray/auth_token}
private=$(mktemp -d "${RAY_TMPDIR:-${TMPDIR:-/tmp}}/caue-XXXXXX")
for name in .aws .azure .config .databrickscfg .mlflow .netrc; do
    [ ! -e "$HOME/$name" ] || ln -s "$HOME/$name" "$private/$name"
done
export HOME=$private
echo '{}' > "$HOME/ray_bootstrap_config.yaml"

exec ray start --disable-usage-stats "$@"
