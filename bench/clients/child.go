package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/plaitlog/plait/sdk/plait"
)

// runChild is the Go equivalent of client.mjs. Readers run in a separate process, because the
// harness's large heap would make garbage collection less frequent than in an application.
func runChild(ctx context.Context, name, job, argument string) error {
	client, err := plait.New(plait.Config{URLs: []string{os.Getenv("PLAIT_URL")}, Token: os.Getenv("PLAIT_KEY")})
	if err != nil {
		return err
	}
	var checker sequenceChecker
	start := time.Now()
	switch job {
	case "consume":
		var options plait.SubscribeOptions
		if argument == "eager" {
			options.AckInterval = time.Nanosecond
		}
		subscription := client.Subscribe(ctx, plait.Source{Publication: publication, Slot: name}, checker.checkRecord, &options)
		err = errors.Join(subscription.CaughtUp(ctx), subscription.Close())
	case "history":
		for record, err := range client.History(ctx, plait.Source{Publication: publication}) {
			if err := errors.Join(err, checker.checkRecord(ctx, record)); err != nil {
				return err
			}
		}
	case "subscribe":
		n, _ := strconv.Atoi(argument)
		checker.recordCount, err = subscribeToEach(ctx, client, name, n)
	}
	fmt.Println(checker.recordCount, time.Since(start).Nanoseconds())
	return err
}

// sequenceChecker verifies that records arrive exactly once and in order.
type sequenceChecker struct{ recordCount int }

func (c *sequenceChecker) checkRecord(_ context.Context, record plait.Record) error {
	if c.recordCount++; record.Seq != uint64(c.recordCount) {
		return fmt.Errorf("record %d has seq %d", c.recordCount, record.Seq)
	}
	return nil
}

// subscribeToEach subscribes concurrently to slot on each of n publications.
func subscribeToEach(ctx context.Context, client *plait.Client, slot string, n int) (records int, err error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var recordCount atomic.Int64
	subscriptions := make([]*plait.Subscription, n)
	for i := range subscriptions {
		subscriptions[i] = client.Subscribe(ctx, plait.Source{Publication: fmt.Sprint("p", i), Slot: slot},
			func(context.Context, plait.Record) error { recordCount.Add(1); return nil }, nil)
	}
	for _, s := range subscriptions {
		if err := s.CaughtUp(ctx); err != nil {
			return 0, err
		}
	}
	stop()
	for _, s := range subscriptions {
		<-s.Done()
	}
	return int(recordCount.Load()), nil
}
