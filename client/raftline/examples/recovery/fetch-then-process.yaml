# Heavy processing fails after a fetch. Recovery keeps each finished task, so the fetch is not repeated.
#
#   raftline run fetch-then-process.yaml    # fails
#   raftline recover RUN
#
# `process` fails on its first attempt, on purpose.
name: fetch-then-process
tasks:
  fetch:
    command: seq 1 1000 > "$RAFTLINE_OUTPUT/numbers.txt"
  process:
    inputs: [fetch]
    command: |
      [ "$RAFTLINE_ATTEMPT" -gt 1 ] || { echo "out of memory" >&2; exit 1; }
      awk '{ sum += $1 } END { print "sum=" sum }' "$RAFTLINE_INPUT_FETCH/numbers.txt" >> "$RAFTLINE_VARS"
