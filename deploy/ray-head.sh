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

# On Linux, `ray job submit` replaces the 127.0.0.1 in the head's record with the machine's network address, where this
# head does not listen. It leaves another spelling of that address alone, so the record is rewritten once Ray writes it.
if [ "$loopback" = lo ]; then
    record=${RAY_TMPDIR:-${TMPDIR:-/tmp}}/ray/ray_current_cluster
    started=$(mktemp)
    (
        while kill -0 $$ && ! [[ -s $record && $record -nt $started ]]; do sleep 0.1; done
        rm "$started"
        sed -i 's/^127\.0\.0\.1:/[::ffff:127.0.0.1]:/' "$record"
    ) >/dev/null 2>&1 &
fi
exec "$here/ray-start.sh" --head --dashboard-host 127.0.0.1 "$@"
