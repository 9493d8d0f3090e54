"""The operations of the API by topic, each written once, as coroutines."""
