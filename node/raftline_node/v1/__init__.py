"""Generated stubs of node-to-node traffic, log entries and stored records."""
