// Command franz-go drives a broker with the franz-go client, for test_franz_go.py.
//
//	franz-go BROKER produce TOPIC CODEC    sends each line of stdin
//	franz-go BROKER consume TOPIC GROUP N  prints N values, then commits them
//	franz-go BROKER next TOPIC GROUP N     the same, by the consumer protocol of KIP-848
//	franz-go BROKER share TOPIC GROUP N    prints N deliveries, releasing each record once
//	franz-go BROKER admin TOPIC            takes a topic through its life, printing each step
//	franz-go BROKER stream TOPIC GROUP     see test_cluster_clients.py
//	franz-go BROKER transact FROM TO NAME  see test_transactions.py
package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

var codecs = map[string]kgo.CompressionCodec{
	"none":   kgo.NoCompression(),
	"gzip":   kgo.GzipCompression(),
	"snappy": kgo.SnappyCompression(),
	"lz4":    kgo.Lz4Compression(),
	"zstd":   kgo.ZstdCompression(),
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func connect(broker string, options ...kgo.Opt) *kgo.Client {
	options = append(options, kgo.SeedBrokers(strings.Split(broker, ",")...), kgo.MetadataMinAge(10*time.Millisecond))
	return must(kgo.NewClient(append(options, security()...)...))
}

func produce(ctx context.Context, broker, topic, codec string) {
	client := connect(broker, kgo.DefaultProduceTopic(topic), kgo.ProducerBatchCompression(codecs[codec]))
	defer client.Close()
	var records []*kgo.Record
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		records = append(records, kgo.StringRecord(lines.Text()))
	}
	check(client.ProduceSync(ctx, records...).FirstErr())
}

func consume(ctx context.Context, broker, topic, group string, count int, options ...kgo.Opt) {
	options = append(options, kgo.ConsumeTopics(topic), kgo.ConsumerGroup(group), kgo.DisableAutoCommit())
	client := connect(broker, options...)
	defer client.Close()
	for count > 0 {
		fetches := client.PollRecords(ctx, count)
		check(fetches.Err())
		for _, record := range fetches.Records() {
			fmt.Println(string(record.Value))
			count--
		}
	}
	check(client.CommitUncommittedOffsets(ctx))
}

func share(ctx context.Context, broker, topic, group string, count int) {
	client := connect(broker, kgo.ConsumeTopics(topic), kgo.ShareGroup(group), kgo.FetchMaxWait(50*time.Millisecond))
	defer client.Close()
	for count > 0 {
		fetches := client.PollFetches(ctx)
		check(fetches.Err())
		for _, record := range fetches.Records() {
			fmt.Println(string(record.Value), record.DeliveryCount())
			if record.DeliveryCount() == 1 {
				record.Ack(kgo.AckRelease)
			} else {
				record.Ack(kgo.AckAccept)
			}
			count--
		}
		check(client.FlushAcks(ctx))
	}
}

func stream(ctx context.Context, broker, topic, group string) {
	producer := connect(broker, kgo.DefaultProduceTopic(topic))
	defer producer.Close()
	consumer := connect(broker, kgo.ConsumeTopics(topic), kgo.ConsumerGroup(group), kgo.DisableAutoCommit())
	defer consumer.Close()
	var inputEnded atomic.Bool
	go func() {
		must(io.ReadAll(os.Stdin))
		inputEnded.Store(true)
	}()
	sent, received := 0, 0
	for !inputEnded.Load() || received < sent {
		check(ctx.Err())
		if !inputEnded.Load() {
			producer.Produce(ctx, kgo.StringRecord(strconv.Itoa(sent)), func(_ *kgo.Record, err error) { check(err) })
			sent++
		}
		moment, cancel := context.WithTimeout(ctx, 5*time.Millisecond)
		for _, record := range consumer.PollFetches(moment).Records() {
			fmt.Println(string(record.Value))
			received++
		}
		cancel()
	}
	check(producer.Flush(ctx))
	check(consumer.CommitUncommittedOffsets(ctx))
	fmt.Println("sent", sent)
}

// eventually retries while the broker catches up with what its controller has acknowledged.
func eventually(ctx context.Context, done func() bool) {
	for !done() {
		check(ctx.Err())
		time.Sleep(20 * time.Millisecond)
	}
}

func administer(ctx context.Context, broker, topic string) {
	client := connect(broker, kgo.RecordPartitioner(kgo.ManualPartitioner()))
	defer client.Close()
	admin := kadm.NewClient(client)

	created := must(admin.CreateTopic(ctx, 1, 1, nil, topic))
	fmt.Println("created", created.NumPartitions)

	change := []kadm.AlterConfig{{Name: "retention.ms", Value: kadm.StringPtr("7200000")}}
	check(must(admin.AlterTopicConfigs(ctx, change, topic))[0].Err)
	check(must(admin.CreatePartitions(ctx, 2, topic)).Error())
	eventually(ctx, func() bool {
		return len(must(admin.ListTopics(ctx, topic))[topic].Partitions) == 3
	})
	for _, config := range must(admin.DescribeTopicConfigs(ctx, topic))[0].Configs {
		if config.Key == "retention.ms" {
			fmt.Println("retention.ms", config.MaybeValue(), config.Source)
		}
	}

	for i := 0; i < 3; i++ {
		check(client.ProduceSync(ctx, &kgo.Record{Topic: topic, Partition: 2}).FirstErr())
	}
	var trim kadm.Offsets
	trim.AddOffset(topic, 2, 1, -1)
	check(must(admin.DeleteRecords(ctx, trim))[topic][2].Err)
	start := must(admin.ListStartOffsets(ctx, topic))[topic][2]
	end := must(admin.ListEndOffsets(ctx, topic))[topic][2]
	check(errors.Join(start.Err, end.Err))
	fmt.Println("offsets", start.Offset, end.Offset)

	must(admin.DeleteTopic(ctx, topic))
	fmt.Println("deleted")
}

func main() {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	defer cancel()
	switch args := os.Args[1:]; {
	case len(args) == 4 && args[1] == "produce":
		produce(ctx, args[0], args[2], args[3])
	case len(args) == 5 && args[1] == "consume":
		consume(ctx, args[0], args[2], args[3], must(strconv.Atoi(args[4])))
	case len(args) == 5 && args[1] == "next":
		consume(ctx, args[0], args[2], args[3], must(strconv.Atoi(args[4])), kgo.ServerSideBalancer())
	case len(args) == 5 && args[1] == "share":
		share(ctx, args[0], args[2], args[3], must(strconv.Atoi(args[4])))
	case len(args) == 4 && args[1] == "stream":
		stream(ctx, args[0], args[2], args[3])
	case len(args) == 3 && args[1] == "admin":
		administer(ctx, args[0], args[2])
	case len(args) == 5 && args[1] == "transact":
		transact(ctx, args[0], args[2], args[3], args[4])
	default:
		log.Fatal("usage: franz-go BROKER produce|consume|next|share|stream|transact|admin TOPIC ...")
	}
}
