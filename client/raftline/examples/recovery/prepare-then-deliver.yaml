# A delivery fails after its phase of preparation is done. Only the delivery is repeated.
#
#   raftline run prepare-then-deliver.yaml    # fails
#   raftline recover RUN
#
# `send` fails on its first attempt, on purpose.
name: prepare-then-deliver
phases:
  - name: prepare
    checkpoint: phase
    tasks:
      collect:
        command: printf 'pear\napple\nfig\n' > "$RAFTLINE_OUTPUT/items.txt"
      package:
        inputs: [collect]
        command: sort "$RAFTLINE_INPUT_COLLECT/items.txt" > "$RAFTLINE_OUTPUT/parcel.txt"
  - name: deliver
    tasks:
      send:
        inputs: [package]
        command: |
          [ "$RAFTLINE_ATTEMPT" -gt 1 ] || { echo "the receiver is down" >&2; exit 1; }
          echo "first=$(head -n 1 "$RAFTLINE_INPUT_PACKAGE/parcel.txt")" >> "$RAFTLINE_VARS"
