"""Reading from, loading into and running SQL in relational databases.

`urls` and `statements` are light. The rest loads Arrow and a driver, so only a task's own process imports it.
"""
