"""Sums up the revenue of each region. Midway it waits until the demo has killed the leader."""

import sys
import time
from pathlib import Path

from pyspark.sql import SparkSession
from pyspark.sql import functions as f

source, output, scratch = sys.argv[1], sys.argv[2], Path(sys.argv[3])
with (scratch / "starts").open("a") as starts:
    print("revenue", file=starts)

spark = SparkSession.builder.appName("revenue").getOrCreate()
orders = spark.read.csv(source, header=True, schema="id long, region string, cents long, returned boolean")
kept = orders.where(~f.col("returned"))
print(f"{kept.count()} orders were not returned")

(scratch / "midway").touch()
give_up_at = time.monotonic() + 120
while not (scratch / "killed").exists() and time.monotonic() < give_up_at:
    time.sleep(0.1)

kept.groupBy("region").agg(f.sum("cents").alias("cents")).coalesce(1).write.mode("overwrite").parquet(output)
