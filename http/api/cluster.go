package api

import (
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/plaitlog/plait/actors"
	"github.com/plaitlog/plait/cluster"
	"github.com/plaitlog/plait/raftlog"
	"github.com/plaitlog/plait/raftlog/problem"
	"github.com/plaitlog/plait/raftlog/state"
)

// listedSlotCount is how many slots of each kind the cluster's status names.
const listedSlotCount = 20

// clusterHandler serves the cluster's status, its membership and its backup.
type clusterHandler struct {
	backend
	log       *raftlog.Log
	reporter  *cluster.Reporter
	remover   *cluster.Remover
	conflicts *cluster.Conflicts
}

type clusterBody struct {
	Leader           *string           `json:"leader"`
	Members          []memberBody      `json:"members"`
	FeatureLevel     int               `json:"feature_level"`
	Head             uint64            `json:"head"`
	StoredBytes      int64             `json:"stored_bytes"`
	Earliest         uint64            `json:"earliest"`
	Holds            []holdBody        `json:"holds"`
	ExpiredSlotCount int               `json:"expired_slot_count"`
	ExpiredSlots     []expiredSlotBody `json:"expired_slots"`
	Retention        retentionBody     `json:"retention"`
	ForeignNodes     []string          `json:"foreign_nodes"`
}

type retentionBody struct {
	AgeMs        int64 `json:"age_ms"`
	Bytes        int64 `json:"bytes"`
	Disagreement bool  `json:"disagreement"`
}

type memberBody struct {
	Name         string           `json:"name"`
	Addr         string           `json:"addr"`
	HTTP         string           `json:"http"`
	Voter        bool             `json:"voter"`
	Status       string           `json:"status"`
	AppliedIndex uint64           `json:"applied_index"`
	Actors       map[string]int64 `json:"actors"`
	FeatureLevel int              `json:"feature_level"`
	// These are null for a member that has not reported them.
	Release       *string `json:"release"`
	DiskFreeBytes *int64  `json:"disk_free_bytes"`
	RetainAgeMs   *int64  `json:"retain_age_ms"`
	RetainBytes   *int64  `json:"retain_bytes"`
}

type slotNameBody struct {
	PublicationID string `json:"publication_id"`
	SlotID        string `json:"slot_id"`
	Name          string `json:"name"`
}

type holdBody struct {
	slotNameBody
	Bytes int64 `json:"bytes"`
}

type expiredSlotBody struct {
	slotNameBody
	LostRecords uint64 `json:"lost_records"`
}

func formatSlotName(slot *state.Slot) slotNameBody {
	return slotNameBody{state.PublicationPrefix.Format(slot.Publication), state.SlotPrefix.Format(slot.ID), slot.Name}
}

func (h *clusterHandler) formatMember(r cluster.MemberReport) memberBody {
	m := memberBody{
		Name: r.Name, Addr: r.Addr, HTTP: r.HTTP, Voter: r.Voter, Status: r.State, AppliedIndex: r.Status.GetAppliedIndex(), Actors: map[string]int64{},
		FeatureLevel: max(h.log.GetMemberLevel(r.ID), h.replica.FeatureLevel()),
	}
	for _, kind := range []string{actors.Strands, actors.Publications, actors.Slots} {
		if m.Actors[kind] = 0; r.State == "alive" {
			m.Actors[kind] = r.Status.GetActors()[kind]
		}
	}
	if s := r.Status; s.GetLevel() > 0 {
		m.Release, m.DiskFreeBytes, m.RetainAgeMs, m.RetainBytes = &s.Release, &s.DiskFreeBytes, &s.RetainAgeMs, &s.RetainBytes
	}
	return m
}

// getCluster needs no quorum: it is most needed when there is none.
func (h *clusterHandler) getCluster(c *request) error {
	if h.log.Health.IsReady() {
		if err := h.sync(c); problem.Is(err, problem.Unauthorized) {
			return err
		}
	}
	if err := h.replica.Keys.CheckStatusAccess(c.key); err != nil {
		return err
	}
	slots := h.replica.Slots.Summarize(listedSlotCount)
	holds, err := h.records.NewLagMeter().RankHolds(slots.Lagging, listedSlotCount)
	// A node that is catching up, or whose disk has stalled, cannot measure them.
	if err != nil && !problem.Is(err, problem.Unavailable) {
		return err
	}
	body := clusterBody{FeatureLevel: h.replica.FeatureLevel(), StoredBytes: h.log.CountStoredBytes(), ExpiredSlotCount: slots.ExpiredCount}
	agreement := h.log.AgreeOnRetention()
	body.Retention, body.ForeignNodes = retentionBody{agreement.Limits.AgeMs, agreement.Limits.Bytes, agreement.HasDisagreement}, h.conflicts.ListForeignNodes()
	leader := h.log.Node.Leader()
	for _, r := range h.reporter.ListMemberReports(c.r.Context()) {
		if body.Members = append(body.Members, h.formatMember(r)); r.ID == leader.ID {
			body.Leader = &r.Name
		}
	}
	slices.SortFunc(body.Members, func(a, b memberBody) int { return strings.Compare(a.Name, b.Name) })
	metadata := h.replica.GetMetadata()
	body.Head, body.Earliest = state.NormalizeCursor(metadata.Head), state.NormalizeCursor(metadata.Trimmed)
	if c.key.CanMonitor() {
		for _, hold := range holds {
			body.Holds = append(body.Holds, holdBody{formatSlotName(hold.Slot), hold.Bytes})
		}
		for _, e := range slots.Expired {
			body.ExpiredSlots = append(body.ExpiredSlots, expiredSlotBody{formatSlotName(e.Slot), e.LostRecords})
		}
	}
	return c.respond(http.StatusOK, body)
}

func (h *clusterHandler) removeMember(c *request) error {
	err := h.sync(c)
	if err == nil {
		err = h.remover.RemoveMember(c.r.Context(), c.r.PathValue("name"))
	}
	if err == nil {
		c.w.WriteHeader(http.StatusNoContent)
	}
	return err
}

func (h *clusterHandler) getBackup(c *request) error {
	if err := h.sync(c); err != nil {
		return err
	}
	hasStarted := false
	err := h.log.Snapshots.WriteBackup(func(size int64) io.Writer {
		header := c.w.Header()
		header.Set("Content-Type", "application/octet-stream")
		header.Set("Content-Length", strconv.FormatInt(size, 10))
		header.Set("X-Accel-Buffering", "no")
		header["Cache-Control"], hasStarted = noStore, true
		// A stalled backup would keep trimmed segments on the disk.
		return deadlineWriter{c.w}
	})
	if err != nil && hasStarted {
		// The client detects the failure by the truncated body.
		panic(http.ErrAbortHandler)
	}
	return err
}
