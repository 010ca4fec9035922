// Command clients is the load of the benchmark's rows that need a whole client.
//
//	clients transact|consumer|share BROKER TOPIC PARTITIONS RECORD_BYTES
//
// There is a client for each partition. Each line on stdin is a verb and a count of records for each
// partition, and is printed when it has been done. A record's value is its number in its partition,
// padded with zeros.
package main

import (
	"bufio"
	"fmt"
	"log"
	"os"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"
)

type target struct {
	broker, topic           string
	partitions, recordBytes int
}

type verbs map[string]func(count int)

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

func (t target) connect(options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options,
		kgo.SeedBrokers(t.broker),
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerBatchCompression(kgo.NoCompression()),
	)...)
	check(err)
	return client
}

func (t target) record(partition, n int) *kgo.Record {
	value := fmt.Appendf(nil, "%0*d", t.recordBytes, n)
	return &kgo.Record{Topic: t.topic, Partition: int32(partition), Value: value}
}

func main() {
	log.SetFlags(0)
	kinds := map[string]func(target) verbs{
		"transact": transactionalProducers,
		"consumer": consumerGroup,
		"share":    shareGroup,
	}
	if len(os.Args) != 6 || kinds[os.Args[1]] == nil {
		log.Fatal("usage: clients transact|consumer|share BROKER TOPIC PARTITIONS RECORD_BYTES")
	}
	known := kinds[os.Args[1]](target{os.Args[2], os.Args[3], number(os.Args[4]), number(os.Args[5])})
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		verb, count, _ := strings.Cut(lines.Text(), " ")
		known[verb](number(count))
		fmt.Println(lines.Text())
	}
}
