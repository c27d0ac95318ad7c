#!/usr/bin/env bash
# Run a `caue` command on a Ray cluster that lives inside one Slurm allocation. From the top of a checkout,
# with its environment activated and every path on a shared file system:
#   sbatch --nodes 2 --gpus-per-node 4 deploy/slurm.sh train --corpus /shared/corpus --output /shared/run
# A job that is requeued resumes from its last checkpoint.
#SBATCH --job-name caue
#SBATCH --ntasks-per-node 1
#SBATCH --cpus-per-task 8
#SBATCH --mem 32G
#SBATCH --time 12:00:00
#SBATCH --requeue
set -euo pipefail
deploy=$SLURM_SUBMIT_DIR/deploy # sbatch runs a copy of this file.
. "$deploy/privacy.env"

# Other jobs may share these nodes, so this cluster has its own token, ports and scratch folder.
RAY_AUTH_TOKEN=$(python -c 'import secrets; print(secrets.token_hex())')
free_port() { python -c 'import socket; print(socket.create_server(("", 0)).getsockname()[1])'; }
port=$(free_port)
head=$SLURMD_NODENAME
export RAY_AUTH_TOKEN RAY_ADDRESS=$head:$port
export RAY_TMPDIR=/tmp/caue-$SLURM_JOB_ID # Short, since Ray's sockets lie in it.
export HF_HUB_OFFLINE=${HF_HUB_OFFLINE:-1} # A model that is missing is then reported at once.

# Left to itself, Ray counts the whole node's CPUs and memory.
node=(
  --block --num-cpus "$SLURM_CPUS_PER_TASK" --object-store-memory $(((6 + SLURM_CPUS_PER_TASK) * 100000000))
  --memory $((${SLURM_MEM_PER_NODE:-$((SLURM_MEM_PER_CPU * SLURM_CPUS_PER_TASK))} * 1024 * 1024))
  --min-worker-port 0 --max-worker-port 0 --dashboard-agent-listen-port 0
)

on_nodes() {
  local count=$1
  shift
  exec srun --overlap --nodes "$count" --ntasks "$count" --cpus-per-task "$SLURM_CPUS_PER_TASK" "$@"
}

stop() {
  jobs -p | xargs -r kill
  wait
  (on_nodes "$SLURM_JOB_NUM_NODES" rm -rf "$RAY_TMPDIR")
}

wait_for_nodes() {
  python - "$1" <<'PYTHON'
import sys, time
import ray

for _ in range(60):
    time.sleep(2)
    try:
        ray.init(ignore_reinit_error=True, logging_level="ERROR")
    except ConnectionError:
        continue
    if sum(node["Alive"] for node in ray.nodes()) >= int(sys.argv[1]):
        sys.exit()
sys.exit("The Ray nodes did not all start. Their output is above.")
PYTHON
}

(on_nodes "$SLURM_JOB_NUM_NODES" mkdir -p -m 700 "$RAY_TMPDIR")
trap stop EXIT
on_nodes 1 --nodelist "$head" "$deploy/ray-start.sh" \
  --head --port "$port" --ray-client-server-port "$(free_port)" --include-dashboard false "${node[@]}" >&2 &
wait_for_nodes 1
if [ "$SLURM_JOB_NUM_NODES" -gt 1 ]; then
  on_nodes $((SLURM_JOB_NUM_NODES - 1)) --exclude "$head" "$deploy/ray-start.sh" \
    --address "$RAY_ADDRESS" "${node[@]}" >&2 &
  wait_for_nodes "$SLURM_JOB_NUM_NODES"
fi

caue "$@"
