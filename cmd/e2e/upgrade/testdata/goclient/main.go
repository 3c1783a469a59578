// This program is compiled against the Go SDK of the first release.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"log"
	"os"
	"strings"
	"time"

	"github.com/plaitlog/plait/sdk/plait"
)

// name is that of the agent, the publication, the slot and the key.
const name = "go"

func main() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	names := []string{name}
	admin := newClient(os.Getenv("PLAIT_KEY"))
	must(admin.CreatePublication(ctx, plait.PublicationSpec{Name: name, Agents: names}))
	key := must(admin.CreateKey(ctx, name, plait.Rights{Write: names, Read: names, Consume: names}, 0))
	client := newClient(key.Token)

	must(client.Append(ctx, newEntry(1)))
	batch := []plait.Entry{newEntry(2), newEntry(3), newEntry(4)}
	receipts := must(client.AppendBatchOnce(ctx, "go-batch", batch))
	fmt.Println("resend deduplicated:", must(client.AppendBatchOnce(ctx, "go-batch", batch))[2] == receipts[2])
	producer := client.NewProducer(ctx, plait.ProducerOptions{})
	exitOnError(producer.Send(ctx, newEntry(5)))
	exitOnError(producer.Flush(ctx))

	pageCount := 0
	for page, err := range client.Pages(ctx, plait.Source{Publication: name}, plait.PageOptions{Limit: 2}) {
		if len(must(page, err).Records) > 0 {
			pageCount++
		}
	}
	fmt.Println("pages:", pageCount)
	fmt.Println("history:", joinPayloads(client.History(ctx, plait.Source{Agent: name})))

	var payloads []string
	slot, receivedLast := plait.Source{Publication: name, Slot: name}, make(chan struct{})
	subscription := client.Subscribe(ctx, slot, func(_ context.Context, record plait.Record) error {
		if payloads = append(payloads, string(record.Payload)); record.Seq == 6 {
			close(receivedLast)
		}
		return nil
	}, nil)
	exitOnError(subscription.CaughtUp(ctx))
	must(client.Append(ctx, newEntry(6)))
	select {
	case <-receivedLast:
	case <-subscription.Done():
	}
	exitOnError(subscription.Close())
	fmt.Println("subscription:", strings.Join(payloads, " "))
	fmt.Println("lag after close:", must(client.Slot(ctx, name, name)).LagRecords)

	sought := must(admin.Seek(ctx, name, name, plait.Earliest))
	must(client.Ack(ctx, name, name, receipts[2].Cursor, sought.Generation))
	page := must(client.Page(ctx, slot, plait.PageOptions{}))
	fmt.Printf("after seek and ACK: %s %s\n", page.Records[0].Payload, page.Records[1].Payload)

	session := must(client.CreateSession(ctx, plait.Rights{Consume: names}, 0))
	fmt.Println("session history:", joinPayloads(newClient(session.Token).History(ctx, plait.Source{Publication: name})))
	fmt.Println("members:", len(must(admin.Cluster(ctx)).Members))
	exitOnError(admin.DeleteSlot(ctx, name, name))
	exitOnError(admin.DeletePublication(ctx, name))
	fmt.Println("deleted publication:", getErrorCode(admin.Publication(ctx, name)))
	exitOnError(admin.RevokeKey(ctx, key.ID))
	fmt.Println("revoked key:", getErrorCode(client.Me(ctx)))
}

func newClient(token string) *plait.Client {
	return must(plait.New(plait.Config{URLs: strings.Split(os.Getenv("PLAIT_URL"), ","), Token: token}))
}

func newEntry(payload int) plait.Entry {
	return plait.Entry{Agent: name, Payload: json.RawMessage(fmt.Sprint(payload))}
}

func joinPayloads(records iter.Seq2[plait.Record, error]) string {
	var payloads []string
	for record, err := range records {
		payloads = append(payloads, string(must(record, err).Payload))
	}
	return strings.Join(payloads, " ")
}

func getErrorCode[T any](_ T, err error) string {
	if failure, ok := errors.AsType[*plait.Error](err); ok {
		return string(failure.Code)
	}
	return fmt.Sprint(err)
}

func must[T any](value T, err error) T {
	exitOnError(err)
	return value
}

func exitOnError(err error) {
	if err != nil {
		log.Panic(err)
	}
}
