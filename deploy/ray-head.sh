#!/usr/bin/env bash
# Start a Ray head for `ray job submit` on this machine alone: it listens on loopback and contacts no other host.
# Jobs run in the folder and the environment that this is started in. Options go to `ray start`; `ray stop` ends it.
set -euo pipefail
here=$(dirname "$0")
. "$here/privacy.env"

loopback=$([ "$(uname)" = Darwin ] && echo lo0 || echo lo)
export RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER=0 GLOO_SOCKET_IFNAME=$loopback NCCL_SOCKET_IFNAME=$loopback
export RAY_worker_niceness=0 # At the default of 15, any other program on the machine starves the workers.
ray get-auth-token --generate >/dev/null # Keeps a token that exists.
exec "$here/ray-start.sh" --head --dashboard-host 127.0.0.1 "$@"
