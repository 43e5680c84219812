#!/bin/bash
# Records reservations that lose a node to a maintenance reservation.
# The arguments after the folder are three further nodes of 4 cpus.
OUT=$1; N1=$2; N2=$3; N3=$4; . "$(dirname "$0")/common.sh"; begin
on() { local node select=; for node; do select+=+1:ncpus=4:host=$node; done; echo "-lselect=${select#+}"; }
reserve() { as alice pbs_rsub -W Account_Name=physics "$@"; sleep 2; }
maintain() { as bob pbs_rsub -R "$(in_seconds "$1")" -D "$2" --hosts "$3"; sleep 1; as root pbs_rstat -f; }
await_none() { while [[ $(pbs_rstat) ]]; do sleep 1; done; }

as root qmgr -c "set server managers+=bob@*"

step its-only-node
reserve -R "$(in_seconds 12)" -D 10 "$(on "$N1")"; maintain 12 5 "$N1"; await_none

step before-it-begins
reserve -R "$(in_seconds 12)" -D 20 "$(on "$N1" "$N2" "$N3")"; maintain 12 10 "$N2"; await_none

step standing
reserve -R "$(in_seconds 12)" -D 20 -r 'FREQ=MINUTELY;COUNT=2' "$(on "$N1" "$N2")"; maintain 12 10 "$N2"; await_none

# This comes last, since PBS never takes back the node that the reservation keeps.
step while-it-runs
reserve -R "$(in_seconds 5)" -D 30 "$(on "$N1" "$N2")"; sleep 10; maintain 5 10 "$N2"; await_none
finish
