"""The benchmark that bench/run starts: Klamm, Apache Kafka and a bare loop, one after another.

rows      what is measured, and the targets
measure   takes one broker through the rows
cluster   and three of them through the rows for a cluster
transactions
          the row of transactions, whose load is transact/main.go
machine   keeps one row's after-effects out of the next
load      runs the load generator, load/*.c
report    the table and the JSON
bare.c    the bare loop
"""
