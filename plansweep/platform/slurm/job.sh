# The rest starts a Ray for this job alone, and gives it to `plansweep` with those arguments.

# The token is made here and travels only in the environment of this job's processes.
unset RAY_AUTH_TOKEN_PATH RAY_ADDRESS
RAY_AUTH_TOKEN=$("$python" -I -c 'import secrets; print(secrets.token_hex(32))') || exit
export RAY_AUTH_TOKEN RAY_AUTH_MODE=token RAY_USAGE_STATS_ENABLED=0 RAY_worker_niceness=0
private_node=("$python" -P -m plansweep.platform.slurm.private_node)

# Ray's nodes read this pipe and stop when it closes, so no process is ever found by its name.
signs=$(mktemp -d) && mkfifo "$signs/lifeline" && exec 9<>"$signs/lifeline" || exit
signalled='' head='' workers=''
trap 'signalled=yes' USR1 TERM
trap 'rm -rf "$signs"' EXIT

alive() { kill -0 "$1" 2>/dev/null; }
undisturbed() { [[ -z $signalled ]] && alive "$head" && alive "${workers:-$head}"; }
await() {
    while undisturbed; do
        [[ -e $1 ]] && return
        sleep 0.2
    done
    return 1
}

# If this job was submitted from inside another, it has inherited variables that describe that one,
# and srun would take them for options. Without any, it uses all that this job was given.
clean_srun() {
    for name in "${!SLURM_@}" "${!SRUN_@}"; do
        [[ $name =~ ^SLURM_(JOB_|CONF|JWT) ]] || unset "$name"
    done
    exec srun "$@"
}

peer=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | tail -n 1)
"${private_node[@]}" head "$signs" "$SLURM_JOB_NUM_NODES" "$peer" <"$signs/lifeline" 9>&- &
head=$!
if await "$signs/address"; then
    RAY_ADDRESS=$(<"$signs/address")
    export RAY_ADDRESS
    # Each node has its own count of CPUs, and the loss of one must not end the others.
    clean_srun --nodes="$SLURM_JOB_NUM_NODES" --ntasks="$SLURM_JOB_NUM_NODES" --ntasks-per-node=1 \
        --whole --mpi=none --export=ALL --no-kill --kill-on-bad-exit=0 --wait=0 \
        /bin/sh -c 'exec "$@" "$SLURM_CPUS_ON_NODE"' sh "${private_node[@]}" worker "$RAY_ADDRESS" \
        <"$signs/lifeline" 9>&- &
    workers=$!
fi

status=1 cut_short=''
if await "$signs/ready"; then
    "$python" -m plansweep "${arguments[@]}" 9>&- &
    driver=$!
    while alive "$driver" && undisturbed; do sleep 0.2; done
    undisturbed || cut_short=yes
    # On SIGTERM, the driver stores what has finished.
    kill -TERM "$driver" 2>/dev/null
    while alive "$driver"; do sleep 0.2; done
    wait "$driver"
    status=$?
elif [[ -n $signalled ]]; then
    cut_short=yes
else
    echo "plansweep: Ray did not start on this job's nodes." >&2
fi

exec 9>&-
for _ in {1..50}; do
    alive "$head" || alive "${workers:-$head}" || break
    sleep 0.2
done

# A job that is no longer running has been cancelled, or requeued by Slurm itself.
if ((status)) && [[ -n $cut_short ]]; then
    if [[ $(squeue -h -j "$SLURM_JOB_ID" -o %T) != RUNNING ]]; then
        echo "plansweep: unless Slurm requeues this job, submit it again to resume." >&2
    elif ((${SLURM_RESTART_COUNT:-0} < requeues)); then
        echo "plansweep: requeueing this job, which will resume." >&2
        scontrol requeue "$SLURM_JOB_ID"
    else
        echo "plansweep: this job has used its $requeues requeues. Submit it again to resume." >&2
    fi
fi
exit "$status"
