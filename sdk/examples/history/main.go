// Command history prints what is new in a publication since a saved position.
//
//	PLAIT_KEY=... go run ./sdk/examples/history -pub order-events -type order.paid
//
// It ends by printing the flags that the next run resumes from. They hold the
// position scanned, which may be well past the last record shown, so records
// that the selection hides are never scanned twice.
package main

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"strings"

	"github.com/plaitlog/plait/sdk/plait"
)

func main() {
	var source plait.Source
	flag.StringVar(&source.Publication, "pub", "", "the publication")
	flag.StringVar(&source.View, "view", "", "the view that -after was saved under")
	after := flag.Uint64("after", 0, "the cursor to resume from")
	recordType := flag.String("type", "", "show only records of this type")
	flag.Parse()
	source.From = plait.After(*after)
	if *recordType != "" {
		source.Select = &plait.Selection{Types: []string{*recordType}}
	}
	if err := printHistory(context.Background(), source); err != nil {
		log.Fatal(err)
	}
}

func printHistory(ctx context.Context, source plait.Source) error {
	urls := strings.Split(cmp.Or(os.Getenv("PLAIT_URL"), plait.DefaultURL), ",")
	client, err := plait.New(plait.Config{URLs: urls, Token: os.Getenv("PLAIT_KEY")})
	if err != nil {
		return err
	}
	var last plait.Page
	for page, err := range client.Pages(ctx, source, plait.PageOptions{}) {
		if err != nil {
			return err
		}
		if page.Truncated {
			log.Print("retention has removed earlier records")
		}
		for _, record := range page.Records {
			if record.IsTombstone() {
				fmt.Printf("%s %d deletes %s\n", record.AgentID, record.Seq, record.Deletes)
			} else {
				fmt.Printf("%s %d %s\n", record.AgentID, record.Seq, record.Payload)
			}
		}
		last = page
	}
	fmt.Printf("next: -after %d -view %s\n", last.Cursor, last.View)
	return nil
}
