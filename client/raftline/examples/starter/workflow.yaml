# Run it:       raftline run workflow.yaml --local
# On a cluster: raftline up --detach && raftline run workflow.yaml -p since=2027-01-03
# Then look:    raftline logs RUN report, raftline show RUN by_region
name: starter
params:
  since: 2027-01-01
phases:
  - name: extract
    tasks:
      orders:
        ingest:
          path: orders.csv
          schema: {id: bigint, day: date, region: string, total: "decimal(12,2)"}
        check: rows > 0
  - name: transform
    tasks:
      by_region:
        inputs: [orders]
        sql: |
          SELECT region, count(*) AS orders, sum(total) AS total
          FROM orders WHERE day >= :since GROUP BY region
      best:
        inputs: [by_region]
        sql: SELECT max_by(region, total) AS best_region FROM by_region
        set: [best_region]
  - name: deliver
    tasks:
      report:
        when: tasks.by_region.rows > 0
        command: echo "The best region since $since is $best_region"
