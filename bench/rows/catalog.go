package rows

import "github.com/plaitlog/plait/bench/load"

const (
	batchWriters = 8
	batchRecords = 100
)

var durablePeers = []string{NATSFsync, NATSLazy, Redis}

func buildCoreRows() []Row {
	allPeers, batched := Systems[1:], load.Params{Batched: true}
	storingPeers := []string{NATSFsync, NATSLazy, Redis, Limit}
	return []Row{
		{
			Metric: newMetric("fanout", "Fan-out: 100 slots, batch writers flat out", PerSecond, newPeerTarget(2, Redis)),
			Peers:  allPeers, WriterCount: batchWriters, Run: newFanOutWorkload(100, 100_000, batchRecords),
		},
		{
			Metric: newMetric("fanout-batch", "The same with `format=batch`", PerSecond, Target{Factor: 3, System: Redis, Metric: "fanout"}),
			Params: batched, WriterCount: batchWriters, Run: newFanOutWorkload(100, 100_000, batchRecords),
		},
		{
			Metric: newMetric("backfill", "Backfill: one slot, 500,000 records", PerSecond, newPeerTarget(4, NATSFsync), newPeerTarget(1, Redis)),
			Peers:  storingPeers, WriterCount: batchWriters, Run: newBackfillWorkload(500_000, nil),
		},
		{
			Metric: newMetric("backfill-batch", "The same with `format=batch`", PerSecond, Target{Factor: 3, System: Redis, Metric: "backfill"}),
			Params: batched, WriterCount: batchWriters, Run: newBackfillWorkload(500_000, nil),
		},
		{
			Metric: newMetric("batch", "Batch writes: 8 writers x 100", PerSecond, newPeerTarget(2.5, NATSFsync), newPeerTarget(1, NATSLazy)),
			Peers:  durablePeers, WriterCount: batchWriters, Run: newWriteRateWorkload(batchRecords, 0),
		},
		{
			Metric: newMetric("single", "Single writes: 64 writers", PerSecond, newPeerTarget(2, NATSFsync)),
			Peers:  storingPeers, WriterCount: 64, Run: newWriteRateWorkload(1, 0),
		},
		{
			Metric: newMetric("sdk-go", "64 concurrent appends through one Go client", PerSecond, newPeerTarget(2, NATSFsync)),
			Peers:  []string{NATSFsync}, Params: load.Params{UseSDK: true}, WriterCount: 64, Run: newWriteRateWorkload(1, 0),
		},
		{
			Metric: newMetric("sdk-node", "64 concurrent appends through one Node.js client", PerSecond, newPeerTarget(2, NATSFsync)),
			Peers:  []string{NATSFsync}, WriterCount: 64, Run: measureNodeAppends,
		},
		{
			Metric: newMetric("lone", "One writer, p50", Milliseconds, newPeerTarget(1, NATSFsync)),
			Peers:  storingPeers, WriterCount: 1, Run: measureWriteLatency,
		},
		{
			Metric: newMetric("latency", "1,000 slots at 100 records/s, p99 from write to receipt", Milliseconds, newPeerTarget(0.5, Centrifugo)),
			Peers:  allPeers, WriterCount: batchWriters, Run: newDeliveryLatencyWorkload(1000),
		},
		{
			Metric: newMetric("idle", "5,000 idle slot streams, memory each, all nodes", Bytes, newPeerTarget(0.5, Centrifugo), Target{Factor: 15 << 10}),
			Peers:  allPeers, WriterCount: 1, Run: newIdleMemoryWorkload(5000),
		},
		{
			Metric: newMetric("failover", "Longest gap in writes after kill -9 of the leader", Milliseconds, newPeerTarget(1.0/3, NATSFsync)),
			Peers:  []string{NATSFsync, NATSLazy}, Params: load.Params{Failover: true}, WriterCount: batchWriters, Run: measureFailover,
		},
	}
}

// buildVariantRows returns the batch write and fan-out rows for params. Their target is at
// most twice the cost with default parameters: per record, or per byte for larger payloads.
func buildVariantRows(name, title string, params load.Params, batchSize, records int, peers []string) []Row {
	newHalfTarget := func(baseMetric string) Target {
		return Target{Factor: 0.5, Metric: baseMetric, PayloadRatio: float64(params.PayloadBytes) / load.DefaultPayloadBytes}
	}
	return []Row{
		{
			Metric: newMetric("batch-"+name, "Batch writes, "+title, PerSecond, newHalfTarget("batch")),
			Peers:  peers, Params: params, WriterCount: batchWriters, Run: newWriteRateWorkload(batchSize, 0),
		},
		{
			Metric: newMetric("fanout-"+name, "Fan-out to 100 slots, "+title, PerSecond, newHalfTarget("fanout")),
			Peers:  peers, Params: params, WriterCount: batchWriters, Run: newFanOutWorkload(100, records, batchSize),
		},
	}
}

// buildBatchedRow returns a fan-out row of buildVariantRows with format=batch, which must not be the slower format.
func buildBatchedRow(name, title string, params load.Params, batchSize, records int) Row {
	params.Batched = true
	return Row{
		Metric: newMetric("fanout-batch-"+name, "Fan-out with `format=batch`, "+title, PerSecond, newRelativeTarget(1, "fanout-"+name)),
		Params: params, WriterCount: batchWriters, Run: newFanOutWorkload(100, records, batchSize),
	}
}

func buildGeneralRows() []Row {
	peers := []string{NATSFsync, Redis}
	rows := buildVariantRows("20b", "20-byte payloads", load.Params{PayloadBytes: 20}, batchRecords, 50_000, peers)
	rows = append(rows, buildVariantRows("64k", "64 KB payloads", load.Params{PayloadBytes: 64_000}, 10, 800, peers)...)
	rows = append(rows, buildVariantRows("1-agent", "1 agent", load.Params{AgentCount: 1}, batchRecords, 50_000, peers)...)
	rows = append(rows, buildVariantRows("10k-agents", "10,000 agents", load.Params{AgentCount: 10_000}, batchRecords, 50_000, peers)...)
	return append(rows,
		buildBatchedRow("20b", "20-byte payloads", load.Params{PayloadBytes: 20}, batchRecords, 50_000),
		buildBatchedRow("64k", "64 KB payloads", load.Params{PayloadBytes: 64_000}, 10, 800),
		buildBatchedRow("10k-agents", "10,000 agents", load.Params{AgentCount: 10_000}, batchRecords, 50_000),
		Row{
			Metric: newMetric("live-1-pub", "Batch writes, 1 publication with a live slot", PerSecond, newRelativeTarget(0.5, "batch")),
			Peers:  peers, Params: load.Params{AgentCount: 1000}, WriterCount: batchWriters, Run: newWriteRateWorkload(batchRecords, 1),
		},
		Row{
			Metric: newMetric("live-1k-pubs", "Batch writes, 1,000 publications with a live slot each", PerSecond, newRelativeTarget(0.5, "live-1-pub")),
			Peers:  peers, Params: load.Params{AgentCount: 1000, GroupCount: 1000}, WriterCount: batchWriters, Run: newWriteRateWorkload(batchRecords, 1000),
		},
	)
}

func buildViewRows() []Row {
	scoped := load.Params{ScopedKey: true}
	return []Row{
		{
			Metric: newMetric("single-scoped", "Single writes with a scoped key", PerSecond, newRelativeTarget(0.95, "single")),
			Params: scoped, WriterCount: 64, Run: newWriteRateWorkload(1, 0),
		},
		{
			Metric: newMetric("batch-scoped", "Batch writes with a scoped key", PerSecond, newRelativeTarget(0.95, "batch")),
			Params: scoped, WriterCount: batchWriters, Run: newWriteRateWorkload(batchRecords, 0),
		},
		{
			Metric: newMetric("fanout-scoped", "Fan-out with a scoped key", PerSecond, newRelativeTarget(0.95, "fanout")),
			Params: scoped, WriterCount: batchWriters, Run: newFanOutWorkload(100, 100_000, batchRecords),
		},
		{
			Metric: newMetric("parties", "Batch writes, streams of 1,000 parties that each see 0.1%", PerSecond, newRelativeTarget(0.5, "batch")),
			Params: load.Params{GroupCount: 1000, Partitioning: load.ByParty}, WriterCount: batchWriters, Run: newWriteRateWorkload(batchRecords, 1000),
		},
		{
			Metric: newMetric("parties-batch", "The same with `format=batch`", PerSecond, newRelativeTarget(0.5, "batch")),
			Params: load.Params{GroupCount: 1000, Partitioning: load.ByParty, Batched: true}, WriterCount: batchWriters, Run: newWriteRateWorkload(batchRecords, 1000),
		},
		{
			Metric: newMetric("where", "Records scanned by a `where` that matches 1%", PerSecond, Target{Factor: 2e6}),
			Params: load.Params{GroupCount: 100, Partitioning: load.ByWhere}, WriterCount: batchWriters, Run: newBackfillWorkload(1_000_000, nil),
		},
		{
			Metric: newMetric("where-batch", "The same with `format=batch`", PerSecond, Target{Factor: 2e6}),
			Params: load.Params{GroupCount: 100, Partitioning: load.ByWhere, Batched: true}, WriterCount: batchWriters, Run: newBackfillWorkload(1_000_000, nil),
		},
	}
}

func buildAgedRows() []Row {
	return []Row{{
		Metric: newMetric("fill", "Storing them: 8 writers x 1,000", PerSecond, newRelativeTarget(1, "batch")),
		ExtraMetrics: []Metric{
			newMetric("heap", "Largest heap of any node, throughout", Bytes, Target{Factor: 300e6}),
			newMetric("restart", "Restart of a follower, until ready", Milliseconds, Target{Factor: 3000}),
			newMetric("catch-up", "A new node catching up while writes go on", BytesPerSec, Target{Factor: 100e6}),
			newMetric("p99-quiet", "Write p99 at 50,000 records/s, between snapshots and trims", Milliseconds),
			newMetric("p99-upkeep", "The same during snapshots and trims", Milliseconds, newRelativeTarget(3, "p99-quiet")),
		},
		WriterCount: batchWriters, Run: newAgedClusterWorkload(20_000_000),
	}}
}

func buildScaleRows() []Row {
	idempotent, https, http2 := load.Params{Idempotent: true}, load.Params{TLS: true}, load.Params{TLS: true, HTTP2: true}
	rows := buildVariantRows("1m", "1 MiB payloads", load.Params{PayloadBytes: 1 << 20}, 1, 48, nil)
	rows = append(rows, buildVariantRows("100k-agents", "100,000 agents", load.Params{AgentCount: 100_000}, batchRecords, 100_000, nil)...)
	rows = append(rows, buildVariantRows("https", "HTTPS", https, batchRecords, 50_000, nil)...)
	rows = append(rows, buildVariantRows("http2", "HTTP/2", http2, batchRecords, 50_000, nil)...)
	return append(rows, []Row{
		buildBatchedRow("http2", "HTTP/2", http2, batchRecords, 50_000),
		{
			Metric: newMetric("single-https", "Single writes, HTTPS", PerSecond, newRelativeTarget(0.5, "single")),
			Params: https, WriterCount: 64, Run: newWriteRateWorkload(1, 0),
		},
		{
			Metric: newMetric("single-http2", "Single writes, HTTP/2", PerSecond, newRelativeTarget(0.5, "single")),
			Params: http2, WriterCount: 64, Run: newWriteRateWorkload(1, 0),
		},
		{
			Metric: newMetric("single-idempotent", "Single writes, each with an idempotency key", PerSecond, newRelativeTarget(0.5, "single")),
			Params: idempotent, WriterCount: 64, Run: newWriteRateWorkload(1, 0),
		},
		{
			Metric: newMetric("batch-idempotent", "Batch writes, an idempotency key on each record", PerSecond, newRelativeTarget(0.5, "batch")),
			Params: idempotent, WriterCount: batchWriters, Run: newWriteRateWorkload(batchRecords, 0),
		},
		{
			Metric: newMetric("live-10k-pubs", "Batch writes, 10,000 publications with a live slot each", PerSecond, newRelativeTarget(0.5, "live-1k-pubs")),
			Params: load.Params{AgentCount: 10_000, GroupCount: 10_000}, WriterCount: batchWriters, Run: newWriteRateWorkload(batchRecords, 10_000),
		},
		{
			Metric: newMetric("sparse", "Records passed by a backfill of 2 agents among 1,000, from cold files", PerSecond, newRelativeTarget(1, "backfill")),
			Params: load.Params{AgentCount: 1000, GroupCount: 500}, WriterCount: batchWriters, Run: newBackfillWorkload(2_000_000, restartWithColdCache),
		},
		{
			Metric:      newMetric("staggered", "100 slots backfilling from different positions during live writes", PerSecond, newRelativeTarget(0.5, "fanout")),
			WriterCount: batchWriters, Run: measureStaggeredBackfill,
		},
		{
			Metric: newMetric("ack-1", "Fan-out to 100 slots that wait for an ACK of every record", PerSecond, newRelativeTarget(0.5, "single")),
			Params: load.Params{AckEvery: 1}, WriterCount: batchWriters, Run: newFanOutWorkload(100, 800, 10),
		},
		{
			Metric: newMetric("ack-1k", "Fan-out to 100 slots that wait for an ACK of every 1,000", PerSecond, newRelativeTarget(0.5, "fanout")),
			Params: load.Params{AckEvery: 1000}, WriterCount: batchWriters, Run: newFanOutWorkload(100, 100_000, batchRecords),
		},
		{
			Metric:      newMetric("history", "Paging through 500,000 records of history", PerSecond, newRelativeTarget(0.5, "backfill")),
			WriterCount: batchWriters, Run: newHistoryWorkload(500_000),
		},
		{
			Metric:      newMetric("reconnect", "10,000 streams whose node is killed, until all have the next record", Milliseconds),
			WriterCount: 1, Run: newReconnectWorkload(10_000),
		},
		buildLargeStateRow(),
		buildCardinalityRow("10k", "", 10_000, 1500),
		buildCardinalityRow("100k", "10k", 100_000, 15_000),
	}...)
}
