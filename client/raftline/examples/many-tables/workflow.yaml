# Mirrors 40 tables. One that fails holds up no other, and `raftline recover RUN` repeats only that one.
#
#   raftline connection add erp postgresql://USER@HOST/erp
#   raftline connection add dwh_dev mysql://USER@HOST/dwh_dev
#   raftline connection add dwh_prod mysql://USER@HOST/dwh
#   raftline deploy workflow.yaml --name mirror-dev -p stage=dev
#   raftline deploy workflow.yaml --name mirror-prod -p stage=prod
name: mirror
params:
  stage: {type: text, required: true}
  tables: [
    accounts, addresses, assets, batches, bins, brands, budgets, campaigns, carriers, categories,
    claims, contacts, contracts, countries, coupons, currencies, customers, deliveries, departments,
    discounts, employees, invoices, items, journals, ledgers, locations, orders, payments, prices,
    products, projects, quotes, receipts, refunds, regions, shipments, stores, suppliers, taxes, vendors,
  ]
schedule: {cron: "0 3 * * *", timezone: Europe/Berlin}
defaults:
  for_each: ${tables}
  timeout: 1h
tasks:
  read:
    ingest: {connection: erp, table: "${item}"}
    check: rows > 0               # an empty source must not wipe its mirror
  write:
    load: {from: read, connection: "dwh_${stage}", table: "${item}", mode: replace}
