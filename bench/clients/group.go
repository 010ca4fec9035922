package main

import (
	"bytes"
	"context"
	"errors"
	"log"
	"sync"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	groupID        = "bench"
	javaBatchBytes = 16 * 1024
	javaPollCount  = 500
)

// A group's members read what "write" has left, when told to "read".
type group struct {
	target
	producer *kgo.Client
	members  []*kgo.Client
	// Tells the broker that the member is done with what it has polled.
	settle  func(member *kgo.Client, records []*kgo.Record)
	written int
	// By partition, for each record of the last "write".
	wasRead [][]atomic.Bool
}

func newGroup(t target, settle func(*kgo.Client, []*kgo.Record), options ...kgo.Opt) verbs {
	g := &group{target: t, producer: t.connect(kgo.ProducerBatchMaxBytes(javaBatchBytes)), settle: settle}
	for range t.partitions {
		g.members = append(g.members, t.connect(append(options, kgo.ConsumeTopics(t.topic))...))
	}
	return verbs{"write": g.write, "read": g.read}
}

// Its members speak KIP-848's protocol, and commit after each poll.
func consumerGroup(t target) verbs {
	commit := func(member *kgo.Client, _ []*kgo.Record) {
		check(member.CommitUncommittedOffsets(context.Background()))
	}
	return newGroup(t, commit, kgo.ConsumerGroup(groupID), kgo.DisableAutoCommit(), kgo.ServerSideBalancer())
}

// Its members take as many records at a time as Java's do, and accept each.
func shareGroup(t target) verbs {
	accept := func(member *kgo.Client, records []*kgo.Record) {
		member.MarkAcks(kgo.AckAccept, records...)
		check(member.FlushAcks(context.Background()))
	}
	return newGroup(t, accept, kgo.ShareGroup(groupID), kgo.ShareMaxRecords(javaPollCount))
}

func (g *group) write(count int) {
	ctx := context.Background()
	g.wasRead = make([][]atomic.Bool, g.partitions)
	for partition := range g.partitions {
		g.wasRead[partition] = make([]atomic.Bool, count)
		for n := g.written; n < g.written+count; n++ {
			g.producer.Produce(ctx, g.record(partition, n), func(_ *kgo.Record, err error) { check(err) })
		}
	}
	check(g.producer.Flush(ctx))
	g.written += count
}

func (g *group) take(record *kgo.Record) {
	wasRead, n := g.wasRead[record.Partition], int(record.Offset)
	index := n - (g.written - len(wasRead))
	if index < 0 || wasRead[index].Swap(true) {
		log.Fatalf("offset %d of partition %d was delivered twice", n, record.Partition)
	}
	if len(record.Value) != g.recordBytes || n > 0 && number(string(bytes.TrimLeft(record.Value, "0"))) != n {
		log.Fatalf("offset %d of partition %d is not what was sent", n, record.Partition)
	}
}

func (g *group) read(count int) {
	ctx, finish := context.WithCancel(context.Background())
	defer finish()
	var left atomic.Int64
	left.Store(int64(count * g.partitions))
	var members sync.WaitGroup
	for _, member := range g.members {
		members.Go(func() {
			for ctx.Err() == nil {
				fetches := member.PollFetches(ctx)
				if errors.Is(fetches.Err(), context.Canceled) {
					return
				}
				check(fetches.Err())
				records := fetches.Records()
				for _, record := range records {
					g.take(record)
				}
				g.settle(member, records)
				if left.Add(-int64(len(records))) == 0 {
					finish()
				}
			}
		})
	}
	members.Wait()
}
