#!/bin/bash
# A job that measures itself: meter.sh FOLDER SECONDS EXIT_STATUS
# Twice a second it notes the time and its node file, which has a line for each cpu that it has now.
for ((tick = 0; tick <= 2 * $2; tick++)); do
  ((tick)) && sleep 0.5
  mapfile -t hosts <"$PBS_NODEFILE"
  echo "$EPOCHREALTIME ${hosts[*]}" >>"$1/$PBS_JOBID@$$"
done
exit "$3"
