// Command transact is the load of the benchmark's transaction row.
//
//	transact BROKER TOPIC PRODUCERS RECORD_BYTES
//
// Each producer has a transactional id and a partition of its own. For each number on stdin, each
// commits that many transactions of one record, whose value is its count padded with zeros. The
// number is printed when all are done.
package main

import (
	"bufio"
	"context"
	"fmt"
	"log"
	"os"
	"strconv"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func number(text string) int {
	value, err := strconv.Atoi(text)
	check(err)
	return value
}

func commit(client *kgo.Client, record *kgo.Record) {
	ctx := context.Background()
	check(client.BeginTransaction())
	check(client.ProduceSync(ctx, record).FirstErr())
	check(client.EndTransaction(ctx, kgo.TryCommit))
}

func main() {
	log.SetFlags(0)
	if len(os.Args) != 5 {
		log.Fatal("usage: transact BROKER TOPIC PRODUCERS RECORD_BYTES")
	}
	broker, topic, recordBytes := os.Args[1], os.Args[2], number(os.Args[4])
	clients := make([]*kgo.Client, number(os.Args[3]))
	for index := range clients {
		client, err := kgo.NewClient(
			kgo.SeedBrokers(broker),
			kgo.TransactionalID(fmt.Sprint("bench-", index)),
			kgo.RecordPartitioner(kgo.ManualPartitioner()),
			kgo.ProducerBatchCompression(kgo.NoCompression()),
			kgo.ProducerLinger(0),
		)
		check(err)
		defer client.Close()
		clients[index] = client
	}

	done := 0
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		count := number(lines.Text())
		var producers sync.WaitGroup
		for index, client := range clients {
			producers.Go(func() {
				for n := done; n < done+count; n++ {
					value := fmt.Appendf(nil, "%0*d", recordBytes, n)
					commit(client, &kgo.Record{Topic: topic, Partition: int32(index), Value: value})
				}
			})
		}
		producers.Wait()
		done += count
		fmt.Println(count)
	}
}
