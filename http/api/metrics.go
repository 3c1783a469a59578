package api

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/plaitlog/plait/cluster"
	"github.com/plaitlog/plait/cluster/placement"
	"github.com/plaitlog/plait/raftlog"
	"github.com/plaitlog/plait/raftlog/state"
)

// maxLabelledSlots bounds the series that name a slot: only those furthest behind have one.
const maxLabelledSlots = 50

// metricsHandler serves /metrics.
type metricsHandler struct {
	log          *raftlog.Log
	reporter     *cluster.Reporter
	conflicts    *cluster.Conflicts
	actors       *placement.System
	readiness    *readiness
	countStreams func() int
}

func (h *metricsHandler) getMetrics(c *request) error {
	if err := h.log.Replica.Keys.CheckStatusAccess(c.key); err != nil {
		return err
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(prometheus.CollectorFunc(func(out chan<- prometheus.Metric) { h.collectGauges(c, out) }))
	promhttp.HandlerFor(prometheus.Gatherers{prometheus.DefaultGatherer, registry}, promhttp.HandlerOpts{}).ServeHTTP(c.w, c.r)
	return nil
}

// collectGauges reports the values that are read at the time of the scrape.
func (h *metricsHandler) collectGauges(c *request, out chan<- prometheus.Metric) {
	gauge := func(name, help string, value float64, labels prometheus.Labels) {
		out <- prometheus.MustNewConstMetric(prometheus.NewDesc("plait_"+name, help, nil, labels), prometheus.GaugeValue, value)
	}
	boolGauge := func(name, help string, isSet bool) {
		gauge(name, help, map[bool]float64{true: 1}[isSet], nil)
	}
	boolGauge("ready", "1 if this node is in a quorum and caught up.", h.readiness.isReady())
	boolGauge("raft_leader", "1 if this node leads.", h.log.Node.IsLeader())
	boolGauge("disk_low", "1 if this node's disk is so full that records are rejected.", h.log.Disk.IsLow())
	boolGauge("retention_disagreement", "1 if the voters' retention limits differ.", h.log.AgreeOnRetention().HasDisagreement)
	gauge("foreign_nodes", "Nodes of another cluster that this node has met in the last 10 s.", float64(len(h.conflicts.ListForeignNodes())), nil)
	gauge("raft_term", "Raft's current term.", float64(h.log.Node.Term()), nil)
	gauge("raft_applied_index", "The last raft entry in this replica.", float64(h.log.Replica.AppliedIndex()), nil)
	members := map[string]float64{"alive": 0, "dead": 0, "left": 0}
	for _, r := range h.reporter.ListMemberReports(c.r.Context()) {
		members[r.State]++
	}
	for status, count := range members {
		gauge("members", "Members of the cluster, voters or not, as this node sees them.", count, prometheus.Labels{"status": status})
	}
	gauge("streams", "Streams open on this node.", float64(h.countStreams()), nil)
	gauge("stored_bytes", "The size of this replica's segments.", float64(h.log.CountStoredBytes()), nil)
	for kind, count := range h.actors.CountActors() {
		gauge("actors", "Actors active on this node.", float64(count), prometheus.Labels{"kind": kind})
	}

	gauge("feature_level", "The feature level that this replica has applied.", float64(h.log.Replica.FeatureLevel()), nil)
	keyCount, evictedAge := h.log.Replica.GetIdempotencyStats()
	gauge("idempotency_keys", "Idempotency keys that the cluster remembers.", float64(keyCount), nil)
	if evictedAge > 0 {
		gauge("idempotency_evicted_age_seconds", "The age at eviction of the last caller-chosen idempotency key that a full table evicted.", evictedAge.Seconds(), nil)
	}

	slots := h.log.Replica.Slots.Summarize(maxLabelledSlots)
	holds, _ := h.log.Records.NewLagMeter().RankHolds(slots.Lagging, maxLabelledSlots) // the other gauges are useful without them
	slotGauge := func(name, help string, value float64, p *state.Publication, slot *state.Slot) {
		if c.key.CanMonitor() {
			gauge(name, help, value, prometheus.Labels{"publication": p.Name, "slot": slot.Name, "slot_id": state.SlotPrefix.Format(slot.ID)})
		}
	}
	var maxLagMs uint64
	for _, hold := range holds {
		lagMs := getLagMs(hold.Lag, h.log.Replica.Now())
		maxLagMs = max(maxLagMs, lagMs)
		slotGauge("slot_lag_records", "Unread records of the slots furthest behind.", float64(hold.Lag.Records), hold.Publication, hold.Slot)
		slotGauge("slot_lag_seconds", "The age of the oldest unread record of the slots furthest behind.", float64(lagMs)/1000, hold.Publication, hold.Slot)
	}
	for _, e := range slots.Expired {
		slotGauge("slot_lost_records", "Unread records that retention has removed, for the slots that have lost the most.", float64(e.LostRecords), e.Publication, e.Slot)
	}
	gauge("slot_lag_max_seconds", "The age of the oldest record that a slot has not read.", float64(maxLagMs)/1000, nil)
	gauge("slots_expired", "Slots that retention has passed.", float64(slots.ExpiredCount), nil)
	gauge("slots_view_changed", "Slots whose view has gained records at or before their position.", float64(slots.ViewChangedCount), nil)
}
