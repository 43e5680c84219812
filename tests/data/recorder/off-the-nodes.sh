#!/bin/bash
# Records jobs that give up nodes before they end: by release, stage-out, suspension and checkpoint.
# The arguments after the folder are two further nodes of 4 cpus.
OUT=$1; N1=$2; N2=$3; . "$(dirname "$0")/common.sh"
THREE=1:ncpus=4:host=$PBS_SERVER+1:ncpus=4:host=$N1+1:ncpus=4:host=$N2
WORK=$(mktemp -d) && chmod 777 "$WORK"

# Staging out into a pipe lasts until somebody reads it.
staged() {
  local name=$1 seconds=$2; shift 2
  mkfifo "$WORK/$name.pipe" && chown alice: "$WORK/$name.pipe"
  as alice qsub -N "$name" -A physics -lselect="$THREE" -W "stageout=$WORK/$name@$PBS_SERVER:$WORK/$name.pipe" "$@" \
    -- /bin/sh -c "echo result >$WORK/$name; sleep $seconds"
  JOB=$ID; await_run "$JOB"
}
end_stage_out() {
  until qstat -f "$JOB" | grep -q 'job_state = E'; do sleep 1; done
  sleep 15; timeout 5 cat "$WORK/$1.pipe" >/dev/null; await_end "$JOB"
}

step set-up
as root qmgr -c 'set server job_history_enable=true'
printf '#!/bin/sh\ntouch "$2/image"; kill -KILL "$1"; exit 0\n' >"$WORK/checkpoint"
printf '#!/bin/sh\nsleep 12\n' >"$WORK/restart"
chmod 755 "$WORK/checkpoint" "$WORK/restart"
cat >>"$PBS_HOME/mom_priv/config" <<CONFIG
\$action checkpoint_abort 30 !$WORK/checkpoint %sid %path
\$action restart 60 !$WORK/restart
\$restart_transmogrify true
CONFIG
kill -HUP "$(cat "$PBS_HOME/mom_priv/mom.lock")"

step release-on-stage-out
staged staged 15 -W release_nodes_on_stageout=true; end_stage_out staged

step release-then-release-on-stage-out
staged both 25 -W release_nodes_on_stageout=true
sleep 12; as alice pbs_release_nodes -j "$JOB" "$N2"; end_stage_out both

step release-all-then-stage-out
staged slow 25
sleep 12; as alice pbs_release_nodes -j "$JOB" -a; end_stage_out slow

step release-then-suspend
as alice qsub -N paused -A physics -lselect="$THREE" -- /bin/sleep 40; JOB=$ID; await_run "$JOB"
sleep 12; as alice pbs_release_nodes -j "$JOB" "$N2"
sleep 5; as root qsig -s suspend "$JOB"
sleep 12; as root qsig -s resume "$JOB"; await_end "$JOB"

step checkpoint-and-restart
as alice qsub -N saved -A physics -c s -lselect=1:ncpus=4:host="$PBS_SERVER" -- /bin/sleep 300; JOB=$ID; await_run "$JOB"
sleep 15; as root qhold "$JOB"
sleep 20; as root qstat "$JOB"; as root qrls "$JOB"; await_end "$JOB"

step checkpoint-and-delete
as alice qsub -N dropped -A physics -c s -lselect=1:ncpus=4:host="$PBS_SERVER" -- /bin/sleep 300; JOB=$ID; await_run "$JOB"
sleep 15; as root qhold "$JOB"
sleep 10; as alice qdel "$JOB"; await_end "$JOB"

qstat -xtf >"$OUT/qstat-xtf.txt"
cp -r "$PBS_HOME/server_priv/accounting" "$OUT/"
rm -r "$OUT/step" "$WORK"
