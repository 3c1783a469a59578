package plait_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/plaitlog/plait/sdk/plait"
)

func Example() {
	client, err := plait.New(plait.Config{Token: os.Getenv("PLAIT_KEY")})
	if err != nil {
		log.Fatal(err)
	}
	for record, err := range client.Follow(context.Background(), plait.Source{Publication: "order-events", Slot: "billing"}) {
		if err != nil {
			log.Fatal(err)
		}
		if record.IsTombstone() {
			fmt.Printf("%s deleted %s\n", record.AgentID, record.Deletes)
			continue
		}
		fmt.Printf("%s %s\n", record.AgentID, record.Payload)
	}
}
