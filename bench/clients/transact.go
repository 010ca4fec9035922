package main

import (
	"context"
	"fmt"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"
)

func commit(client *kgo.Client, record *kgo.Record) {
	ctx := context.Background()
	check(client.BeginTransaction())
	check(client.ProduceSync(ctx, record).FirstErr())
	check(client.EndTransaction(ctx, kgo.TryCommit))
}

// Each has a transactional id of its own, and "write" commits one record at a time.
func transactionalProducers(t target) verbs {
	clients := make([]*kgo.Client, t.partitions)
	for index := range clients {
		clients[index] = t.connect(kgo.TransactionalID(fmt.Sprint("bench-", index)), kgo.ProducerLinger(0))
	}
	written := 0
	return verbs{"write": func(count int) {
		var producers sync.WaitGroup
		for index, client := range clients {
			producers.Go(func() {
				for n := written; n < written+count; n++ {
					commit(client, t.record(index, n))
				}
			})
		}
		producers.Wait()
		written += count
	}}
}
