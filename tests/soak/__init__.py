"""The soak test that scripts/soak starts: real processes, faults, and a check of the history.

run      sets up the cluster and its clients, and plays the rounds
faults   what can happen in a round
network  a network namespace for each node, and cuts between them
disk     what a loss of power does to a node's logs
reader   a stock consumer that notes what it is given
transactor
         a producer whose transactions commit, abort, time out and meet late requests
transactions
         those producers and their consumer as one load, and what the cluster kept of it
checker  finds lost, duplicated and reordered records, broken transactions, and replicas that differ
"""
