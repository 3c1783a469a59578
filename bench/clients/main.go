// Command clients measures the SDKs and the command line against a local cluster.
//
//	make build && npm ci && npm run build
//	go run ./bench/clients
//
// Run it from the repository root. Every result is the median of several rounds, each on a new
// cluster. A round fails unless every item arrives.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
	"slices"
	"syscall"
	"time"

	"github.com/alecthomas/kong"

	"github.com/plaitlog/plait/cmd/plait/localcluster"
)

type options struct {
	Binary     string         `default:"bin/plait" type:"existingfile" help:"The plait executable."`
	Nodes      int            `default:"3" help:"Nodes in the cluster."`
	Rounds     int            `default:"3" help:"Rounds for each input."`
	Input      []input        `default:"10000x200,500000x200,5000x16000" placeholder:"RECORDSxBYTES[:SHAPE]" help:"Record count, payload size and payload shape (orders, text or nested)."`
	Catalog    []int          `placeholder:"N" help:"Instead of records, time lists and subscriptions among N agents, N slots and N/10 publications."`
	TLS        bool           `help:"Use HTTPS. Requires a platform that honors SSL_CERT_FILE."`
	Only       *regexp.Regexp `default:"." help:"Run only the rows that match, and the first, which writes the records for the readers."`
	CompareSDK string         `type:"existingfile" placeholder:"INDEX_JS" help:"Also consume with this build of the TypeScript SDK."`
	Child      []string       `hidden:""`

	nodeFlags []string
}

// A job returns its elapsed time and the number of items that it processed.
type job func(*round, context.Context) (time.Duration, int, error)

type row struct {
	name string
	// baseline is the name of the row that this row is compared with.
	baseline  string
	itemCount int
	run       job
}

// Consumers are timed from slot creation to the last ACK.
func buildRecordRows(n int, otherSDK string) []row {
	rows := []row{
		{"raw batches", "", n, (*round).postRaw},
		{"Go SDK produces", "raw batches", n, (*round).runProducer},
		{"plait write", "Go SDK produces", n, (*round).runWriteCommand},
		{"TypeScript SDK produces", "raw batches", n, newNodeWriteJob("produce")},
		{"Go SDK appends, 256 at once", "", min(n, maxAppends), (*round).appendConcurrently},
		{"TypeScript SDK appends, 256 at once", "Go SDK appends, 256 at once", min(n, maxAppends), newNodeWriteJob("append", fmt.Sprint(maxAppends))},
		{"Go SDK consumes", "", n, newGoJob("consume")},
		{"Go SDK, ACKs without pause", "Go SDK consumes", n, newGoJob("consume", "eager")},
		{"plait tail", "Go SDK consumes", n, (*round).runTail},
		{"plait tail to a file", "Go SDK consumes", n, (*round).runTailToFile},
		{"TypeScript SDK consumes", "", n, newNodeJob("consume")},
		{"TypeScript SDK, ACKs without pause", "TypeScript SDK consumes", n, newNodeJob("consume", "eager")},
		{"Go SDK reads history", "Go SDK consumes", n, newGoJob("history")},
		{"TypeScript SDK reads history", "TypeScript SDK consumes", n, newNodeJob("history")},
	}
	if otherSDK == "" {
		return rows
	}
	return append(rows, row{"The other SDK consumes", "TypeScript SDK consumes", n, func(r *round, ctx context.Context) (time.Duration, int, error) {
		other := *r
		other.sdkModule = otherSDK
		return newNodeJob("consume")(&other, ctx)
	}})
}

func main() {
	var o options
	parsed := kong.Parse(&o, kong.Description("Measures the SDKs and the command line."))
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	parsed.FatalIfErrorf(o.run(ctx))
}

func (o *options) run(ctx context.Context) error {
	if o.Rounds < 1 {
		return errors.New("--rounds must be at least 1")
	}
	if o.Child != nil {
		args := append(o.Child, "", "")
		return runChild(ctx, args[0], args[1], args[2])
	}
	if o.TLS {
		dir, err := os.MkdirTemp("", "plait-clients-")
		if err != nil {
			return err
		}
		defer os.RemoveAll(dir)
		if err := o.trustNewCertificate(dir); err != nil {
			return err
		}
	}
	for _, n := range o.Catalog {
		fmt.Printf("\n%d agents and slots\n", n)
		if err := o.measureRows(ctx, buildCatalogRows(n), func(r *round) error { return r.fillCatalog(ctx, n) }); err != nil {
			return err
		}
	}
	if o.Catalog != nil {
		return nil
	}
	for _, in := range o.Input {
		fmt.Printf("\n%d records of %d bytes (%s)\n", in.recordCount, in.payloadBytes, in.shape)
		payloads := in.generatePayloads()
		if err := o.measureRows(ctx, buildRecordRows(in.recordCount, o.CompareSDK), func(r *round) error { return r.preparePayloads(ctx, payloads) }); err != nil {
			return err
		}
	}
	return nil
}

// trustNewCertificate sets environment variables, so that every client keeps its default
// transport.
func (o *options) trustNewCertificate(dir string) error {
	certificate, err := localcluster.NewCertificate(time.Now().Add(24 * time.Hour))
	if err != nil {
		return err
	}
	o.nodeFlags, err = certificate.Save(dir)
	file := filepath.Join(dir, "cert.pem")
	return errors.Join(err, os.Setenv("SSL_CERT_FILE", file), os.Setenv("NODE_EXTRA_CA_CERTS", file))
}

func (o *options) measureRows(ctx context.Context, rows []row, prepare func(*round) error) error {
	rates := map[string][]float64{}
	for range o.Rounds {
		if err := o.runRound(ctx, rows, prepare, rates); err != nil {
			return err
		}
	}
	printReport(rows, rates)
	return nil
}

func (o *options) runRound(ctx context.Context, rows []row, prepare func(*round) error, rates map[string][]float64) error {
	r, err := newRound(ctx, o)
	defer r.close()
	if err != nil {
		return err
	}
	if err := prepare(r); err != nil {
		return err
	}
	for i, row := range rows {
		if i > 0 && !o.Only.MatchString(row.name) {
			continue
		}
		r.name = fmt.Sprint("row", i)
		elapsed, itemCount, err := row.run(r, ctx)
		if err != nil {
			return fmt.Errorf("%s: %w", row.name, err)
		} else if itemCount != row.itemCount {
			return fmt.Errorf("%s: processed %d items, expected %d", row.name, itemCount, row.itemCount)
		}
		rates[row.name] = append(rates[row.name], float64(itemCount)/elapsed.Seconds())
	}
	return nil
}

func printReport(rows []row, rates map[string][]float64) {
	median := func(name string) float64 { return slices.Sorted(slices.Values(rates[name]))[len(rates[name])/2] }
	for _, row := range rows {
		samples := rates[row.name]
		if samples == nil {
			continue
		}
		fmt.Printf("%-35s %7.3f s %9.0f/s  (%.0f to %.0f)", row.name, float64(row.itemCount)/median(row.name), median(row.name), slices.Min(samples), slices.Max(samples))
		if rates[row.baseline] != nil {
			fmt.Printf("  %.0f%% of %q", 100*median(row.name)/median(row.baseline), row.baseline)
		}
		fmt.Println()
	}
}
