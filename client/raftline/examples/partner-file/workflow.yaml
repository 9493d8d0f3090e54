# Waits for a partner's CSV, checks it, and publishes the day's partition. A bad file publishes nothing.
#
#   raftline secret set alerts    # the URL of a webhook
#   raftline deploy workflow.yaml -p inbox=/data/inbox -p lake=/data/lake
name: partner-sales
params:
  day: {type: date, required: true}
  inbox: /data/inbox              # or s3://, hdfs://, sftp:// or https://
  lake: /data/lake
schedule:
  cron: "0 5 * * *"
  timezone: Europe/Berlin
  params: {day: "${scheduled.previous_date}"}
deadline: 2h
notify: {on: [late, failed], secret: alerts}
tasks:
  arrived:
    wait: {path: "${inbox}/sales-${day}.csv", stable_for: 5s, every: 5s, until: 12h}
  sales:
    after: [arrived]
    ingest:
      path: ${inbox}/sales-${day}.csv
      schema: {sale_id: bigint, store: string, sold_on: date, amount: "decimal(12,2)"}
      options: {extra_columns: drop}
    check: rows > 0
  audit:
    inputs: [sales]
    sql: |
      SELECT count(*) - count(DISTINCT sale_id) AS bad_ids,
             count_if(sold_on IS DISTINCT FROM :day) AS other_days,
             count_if(amount IS NULL OR amount < 0) AS bad_amounts
      FROM sales
    set: [bad_ids, other_days, bad_amounts]
    check: bad_ids == 0 and other_days == 0 and bad_amounts == 0
  partition:
    after: [audit]
    publish: {from: sales, to: "${lake}/sales/day=${day}", mode: replace}
