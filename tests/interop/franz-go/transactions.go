package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

type poller interface {
	PollRecords(context.Context, int) kgo.Fetches
}

func next(ctx context.Context, from poller) *kgo.Record {
	for {
		fetches := from.PollRecords(ctx, 1)
		check(fetches.Err())
		if records := fetches.Records(); len(records) > 0 {
			return records[0]
		}
	}
}

// transform begins a transaction that holds the next record's copy. Ending it adds the offset.
func transform(ctx context.Context, session *kgo.GroupTransactSession) string {
	value := string(next(ctx, session).Value)
	check(session.Begin())
	check(session.ProduceSync(ctx, kgo.StringRecord(strings.ToUpper(value))).FirstErr())
	return value
}

// transact plays the story of test_transactions.py.
func transact(ctx context.Context, broker, source, sink, name string) {
	reading := []kgo.Opt{kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.FetchMaxWait(20 * time.Millisecond)}
	open := func() *kgo.GroupTransactSession {
		return must(kgo.NewGroupTransactSession(append(reading,
			kgo.SeedBrokers(broker), kgo.MetadataMinAge(10*time.Millisecond), kgo.TransactionalID(name),
			kgo.ConsumerGroup(name), kgo.ConsumeTopics(source), kgo.DefaultProduceTopic(sink))...))
	}
	end := func(session *kgo.GroupTransactSession, value string, how kgo.TransactionEndTry) {
		switch committed, err := session.End(ctx, how); {
		case errors.Is(err, kerr.ProducerFenced) || errors.Is(err, kerr.InvalidProducerEpoch):
			fmt.Println("fenced", value)
		case must(committed, err):
			fmt.Println("committed", value)
		default:
			fmt.Println("aborted", value)
		}
	}

	first := open()
	end(first, transform(ctx, first), kgo.TryCommit)
	end(first, transform(ctx, first), kgo.TryAbort)
	value := transform(ctx, first)
	usurper := connect(broker, kgo.TransactionalID(name))
	_, _, err := usurper.ProducerID(ctx)
	check(err)
	usurper.Close()
	end(first, value, kgo.TryCommit)
	first.Close()

	second := open()
	end(second, transform(ctx, second), kgo.TryCommit)
	second.Close()

	reader := connect(broker, append(reading, kgo.ConsumeTopics(sink))...)
	defer reader.Close()
	one, other := next(ctx, reader), next(ctx, reader)
	fmt.Printf("read %s@%d %s@%d\n", one.Value, one.Offset, other.Value, other.Offset)
}
