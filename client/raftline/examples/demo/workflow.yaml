# What `raftline demo` runs. Each task notes its start in the `scratch` folder, so that the demo can count
# starts without taking Raftline's word for it.
name: demo
params:
  orders: 200000
  scratch: {required: true}
phases:
  - name: extract
    tasks:
      orders:
        command: |
          echo orders >> "$scratch/starts"
          awk -v count="$orders" -f orders.awk > "$RAFTLINE_OUTPUT/orders.csv"
  - name: transform
    tasks:
      revenue:
        inputs: [orders]
        spark: {app: revenue.py, args: ["${inputs.orders}", "${output}", "${scratch}"]}
  - name: deliver
    tasks:
      report:
        inputs: [revenue]
        when: tasks.revenue.rows > 0
        command: |
          echo report >> "$scratch/starts"
          ls -l "$RAFTLINE_INPUT_REVENUE"
