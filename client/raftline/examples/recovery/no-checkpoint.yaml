# A phase has no checkpoint, and the next one fails. Both run again, and the phase before them does not.
#
#   raftline run no-checkpoint.yaml    # fails
#   raftline recover RUN
#
# `upload` fails on its first attempt, on purpose.
name: no-checkpoint
phases:
  - name: extract
    tasks:
      export:
        command: seq 1 5 > "$RAFTLINE_OUTPUT/rows.txt"
  - name: connect
    checkpoint: none      # a session would be stale by the time of a recovery
    tasks:
      sign_in:
        command: echo "session=session-$RAFTLINE_ATTEMPT" >> "$RAFTLINE_VARS"
  - name: deliver
    tasks:
      upload:
        inputs: [export]
        command: |
          [ "$RAFTLINE_ATTEMPT" -gt 1 ] || { echo "$session has expired" >&2; exit 1; }
          echo "sent $(wc -l < "$RAFTLINE_INPUT_EXPORT/rows.txt") rows in $session"
