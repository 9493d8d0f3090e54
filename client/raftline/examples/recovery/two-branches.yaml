# Two branches follow a checkpoint, and one fails. Both resume from the checkpoint.
#
#   raftline run two-branches.yaml    # fails
#   raftline recover RUN
#
# `even` fails on its first attempt, on purpose.
name: two-branches
phases:
  - name: stage
    tasks:
      numbers:
        command: seq 1 9 > "$RAFTLINE_OUTPUT/numbers.txt"
  - name: branches
    checkpoint: phase     # nothing of this phase is kept until all of it is done
    tasks:
      odd:
        inputs: [numbers]
        command: echo "odd=$(grep -c '[13579]' "$RAFTLINE_INPUT_NUMBERS/numbers.txt")" >> "$RAFTLINE_VARS"
      even:
        inputs: [numbers]
        command: |
          [ "$RAFTLINE_ATTEMPT" -gt 1 ] || { echo "the disk is full" >&2; exit 1; }
          echo "even=$(grep -c '[2468]' "$RAFTLINE_INPUT_NUMBERS/numbers.txt")" >> "$RAFTLINE_VARS"
